"""Every form of one launch's trace reads as the records that were written."""

import bz2
import codecs
import lzma
import struct
from dataclasses import replace

import numpy as np
import pytest
import zstandard

from gcl_sampler.encoder import load_encoder
from gcl_sampler.traces import Launch, read_header, reading, summarise, write_grouped
from tests.traces.decoded import expected_warps, read_warps
from tests.traces.synthetic import (
    ALL_LANES,
    GROUPED,
    LOCAL_BASE,
    RAW,
    SHARED_BASE,
    Form,
    Step,
    kernel_of,
    streaming,
    trace_bytes,
    trace_text,
    varied,
    write_kernel,
)

TRACERS = {
    "unversioned": Form(""),
    "1.2": Form("1.2"),
    "3": Form("3"),
    "4": Form("4", immediates=False),
    "4-immediates": Form("4"),
    "4-line-info": Form("4", line_info=True),
    "5": Form("5"),
    "5-listed-addresses": Form("5", short_addresses=False),
    "5-core-ids": Form("5", core_ids=True),
    "5-core-ids-line-info": Form("5", core_ids=True, line_info=True),
    "5-recent": Form("5", recent=True),
    "6": Form("6", recent=True),
    "6-listed-addresses": Form("6", recent=True, short_addresses=False),
    "6-core-ids-line-info": Form("6", recent=True, core_ids=True, line_info=True),
}
FORMS = {
    f"{name}.{layout}": replace(form, layout=layout)
    for name, form in TRACERS.items()
    for layout in ["trace", "traceg", *["tracez"] * form.recent]
} | {
    f"6.{layout}{compression}": Form("6", layout, recent=True, compression=compression)
    for layout in ("trace", "traceg", "tracez")
    for compression in (".xz", ".gz", ".zst")
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
both_layouts = pytest.mark.parametrize("form", [GROUPED, RAW], ids=["grouped", "raw"])


@every_form
def test_records_are_those_written(tmp_path, form):
    kernel = varied(form.recent)
    assert read_warps(write_kernel(tmp_path, kernel, form)) == expected_warps(kernel, form.has_immediates)


@every_form
def test_summary_counts_each_executed_instruction_once(tmp_path, form):
    kernel = varied(form.recent)
    summary = summarise(Launch.from_file(write_kernel(tmp_path, kernel, form)))
    assert summary.warp_instructions == kernel.warp_instructions
    assert summary.thread_instructions == kernel.thread_instructions
    assert summary.opcode_counts["LDGSTS.E.BYPASS.128"] == summary.opcode_counts["FROB.NEW"] == 8


@every_form
def test_regrouping_keeps_every_record(tmp_path, form):
    kernel = varied(form.recent)
    write_grouped(Launch.from_file(write_kernel(tmp_path, kernel, form)), tmp_path / "out.traceg")
    assert read_warps(tmp_path / "out.traceg") == expected_warps(kernel, form.has_immediates)


def test_regrouped_body_is_what_the_post_processor_writes(tmp_path):
    form = Form("6", recent=True, line_info=True)
    raw = write_kernel(tmp_path, varied(recent=True), replace(form, layout="trace", core_ids=True))
    write_grouped(Launch.from_file(raw), tmp_path / "out.traceg")
    ours, theirs = (tmp_path / "out.traceg").read_text(), trace_text(varied(recent=True), form)
    assert ours[ours.index("#BEGIN_TB") :] == theirs[theirs.index("#BEGIN_TB") :]


def test_raw_trace_larger_than_the_memory_budget_is_regrouped_through_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_REGROUP_MEMORY_BYTES", 2000)
    kernel = streaming(blocks=5, trips=6)
    assert read_warps(write_kernel(tmp_path, kernel, RAW)) == expected_warps(kernel)


def test_layouts_of_one_launch_have_one_embedding_and_another_launch_has_another(tmp_path):
    encoder = load_encoder(None)

    def embedding(kernel, form):
        summary = summarise(Launch.from_file(write_kernel(tmp_path, kernel, form)), sm_count=2)
        return encoder.embed(summary.representative, summary.header)

    grouped = embedding(varied(recent=True), FORMS["6.traceg"])
    for name in ("6.trace.xz", "6.tracez", "6-core-ids-line-info.trace", "6-listed-addresses.traceg"):
        assert np.array_equal(embedding(varied(recent=True), FORMS[name]), grouped)
    assert not np.allclose(embedding(streaming(), GROUPED), grouped)


def test_header_has_each_field(tmp_path):
    name = "void scale<float, (Mode)1>(float*, int=3)"
    kernel = streaming(3, 96, name=name, stream=2**64 - 5, registers=40, shared_bytes=512, binary_version=86)
    header = read_header(Launch.from_file(write_kernel(tmp_path, kernel, Form(line_info=True), kernel_id=77)))
    assert (header.name, header.kernel_id, header.grid, header.block) == (name, 77, (3, 1, 1), (96, 1, 1))
    assert (header.stream, header.registers, header.shared_bytes) == (2**64 - 5, 40, 512)
    assert (header.binary_version, header.tracer_version, header.line_info) == (86, 5, True)
    assert (header.shared_base, header.local_base) == (SHARED_BASE, LOCAL_BASE)
    assert header.extra == {"nvbit version": "1.7"}


def test_oldest_tracers_signed_stream_handle_is_accepted(tmp_path):
    header = read_header(Launch.from_file(write_kernel(tmp_path, streaming(stream=-2), Form("1.2"))))
    assert (header.stream, header.tracer_version) == (2**64 - 2, 1)


def _in_two(compress):
    return lambda data: compress(data[:777]) + compress(data[777:])


SAVINGS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "no last newline": bytes.rstrip,
    "no trailing spaces": lambda data: data.replace(b" \n", b"\n"),
    "no blank lines": lambda data: b"".join(line for line in data.splitlines(True) if line.strip()),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n  \n"),
    "tabs": lambda data: data.replace(b" ", b"\t"),
    "indented": lambda data: data.replace(b"\n", b"\n  "),
    "comments": lambda data: (
        b"# from the cluster\n" + data.replace(b"EXIT 0 0 0 \n", b"EXIT 0 0 0 \n# done\n")
    ),
    "no format comment": lambda data: b"".join(x for x in data.splitlines(True) if not x.startswith(b"#tr")),
    "upper case": bytes.upper,
    "lower case": bytes.lower,
    "xz under a plain name": lzma.compress,
    "xz in two streams": _in_two(lzma.compress),
    "zstd in two frames": _in_two(zstandard.compress),
    "zstd after a skippable frame": lambda data: (
        struct.pack("<3I", 0x184D2A50, 4, 0) + zstandard.compress(data)
    ),
    "bzip2": bz2.compress,
}


@both_layouts
@pytest.mark.parametrize("saving", SAVINGS)
def test_trace_saved_another_way_reads_the_same(tmp_path, form, saving):
    path = write_kernel(tmp_path, varied(), form)
    path.write_bytes(SAVINGS[saving](path.read_bytes()))
    assert read_warps(path) == expected_warps(varied())


@both_layouts
@pytest.mark.parametrize("chunk_bytes", [1, 7, 100])
def test_place_where_the_text_is_cut_into_chunks_changes_nothing(tmp_path, monkeypatch, form, chunk_bytes):
    monkeypatch.setattr("gcl_sampler.traces.storage.CHUNK_BYTES", chunk_bytes)
    path = write_kernel(tmp_path, varied(), form)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_warps(path) == expected_warps(varied())


def _read_record(tmp_path, text, form=GROUPED):
    """The only record before the EXIT, typed by hand."""
    kernel = kernel_of(lambda *_: [Step(0, "NOP"), Step(0x20, "EXIT")])
    lines = [text if " NOP " in line else line for line in trace_text(kernel, form).split("\n")]
    (tmp_path / "kernel-1.traceg").write_text("\n".join(lines))
    return read_warps(tmp_path / "kernel-1.traceg")[0, 0][:-1]


@pytest.mark.parametrize(
    ("tail", "mask", "addresses", "immediate"),
    [
        ("4 2 0x1000 8 -24 99", 0b1101, [0x1000, 0x1008, 0xFF0], 99),
        ("4 2 0x1000 8 -24", 0b1101, [0x1000, 0x1008, 0xFF0], 0),
        ("4 2 0x1000 99", 0b100, [0x1000], 99),
        ("4 1 0x1000 -4 99", 0b1110, [0x1000, 0xFFC, 0xFF8], 99),
        ("4 1 0x0 0 99", 0, [], 99),
        ("4 2 0x0 99", 0, [], 99),
        ("4 0 99", 0, [], 99),
        ("4 0 0x10 0x8 -1 a fork's own fields", 0b11, [0x10, 0x8], -1),
        ("4 2 0x10 18446744073709551608 0", 0b11, [0x10, 0x8], 0),
    ],
)
def test_addresses_end_where_the_mask_says_and_the_immediate_follows(
    tmp_path, tail, mask, addresses, immediate
):
    record = _read_record(tmp_path, f"0010 {mask:08x} 1 R4 LDG.E 1 R2 {tail} ")
    assert record == [((0x10, "LDG.E", (4,), (2,), 4, immediate), mask, addresses)]


@pytest.mark.parametrize(
    ("tail", "addresses"),
    [
        ("0 0x400 0 64 0 3 2 0x1000 0x1020 7 0 NoVal", [0x1000, 0x1020]),
        ("4 0x400 1 0xf 96 0 4 0x1000 3 32 -64 7 0 NoVal", [0x1000, 0x1020, 0xFE0]),
        ("4 0x400 0 128 64 3 4 0x1000 0x1020 7 0 NoVal", [0x1000, 0x1020]),
        ("4 0x400 0 128 64 4 0x1000 4 32 7 0 NoVal", [0x1000, 0x1020]),
    ],
    ids=["listed", "deltas and multicast", "listed, some out of bounds", "deltas, some out of bounds"],
)
def test_bulk_copy_has_the_addresses_that_are_present(tmp_path, tail, addresses):
    [(instruction, _, found)] = _read_record(tmp_path, f"0010 00000001 0 UTMALDG.2D 0 {tail} ", TRACERS["6"])
    assert (found, instruction[-1]) == (addresses, 7)


def test_modifier_that_the_disassembler_did_not_know_is_kept(tmp_path):
    [(instruction, _, _)] = _read_record(tmp_path, "0010 ffffffff 1 R4 F2F.???1 0 0 0 ")
    assert instruction[1] == "F2F.???1"


def test_spin_lock_markers_are_not_instructions(tmp_path):
    assert _read_record(tmp_path, "0000 ffffffff 0 REPLAY_START 0 0 0 0 ", TRACERS["6"]) == []
    assert summarise(Launch.from_file(tmp_path / "kernel-1.traceg")).warp_instructions == 1


@both_layouts
def test_exit_that_names_lanes_which_run_on_loses_them(tmp_path, form):
    kernel = kernel_of(lambda *_: [Step(0, "EXIT"), Step(16, "NOP", mask=0xFF), Step(32, "EXIT", mask=0xFF)])
    path = write_kernel(tmp_path, kernel, form)
    write_grouped(Launch.from_file(path), tmp_path / "out.traceg")
    assert [mask for _, mask, _ in read_warps(path)[0, 0]] == [ALL_LANES & ~0xFF, 0xFF, 0xFF]
    assert "0000 ffffff00 0 EXIT" in (tmp_path / "out.traceg").read_text()
    assert not summarise(Launch.from_file(path)).simulable


@pytest.mark.parametrize(
    ("data", "simulable"),
    [
        (trace_bytes(streaming()), True),
        (trace_bytes(streaming(), RAW), False),
        (trace_bytes(streaming(), Form(core_ids=True)), False),
        *(
            (SAVINGS[saving](trace_bytes(streaming())), False)
            for saving in ("crlf", "bom", "no last newline", "comments", "no format comment", "indented")
        ),
        *((SAVINGS[saving](trace_bytes(streaming())), False) for saving in ("upper case", "lower case")),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_only_text_as_the_post_processor_writes_it_goes_to_a_simulator_unchanged(tmp_path, data, simulable):
    (tmp_path / "kernel-1.traceg").write_bytes(data)
    assert summarise(Launch.from_file(tmp_path / "kernel-1.traceg")).simulable == simulable


@both_layouts
@pytest.mark.parametrize("memory_bytes", [300, 1 << 30], ids=["little memory", "long warps"])
def test_exit_is_repaired_in_a_warp_too_long_to_hold(tmp_path, monkeypatch, form, memory_bytes):
    monkeypatch.setattr(reading, "_REGROUP_MEMORY_BYTES", memory_bytes)
    # Each of the long warps takes more than the 4 MiB that one warp may keep in memory.
    idle = [Step(16, "NOP." + "X" * 190, mask=0)] * (20 if memory_bytes == 300 else 21_000)
    steps = [Step(0, "EXIT"), *idle, Step(32, "EXIT", mask=0xFF)]
    path = write_kernel(tmp_path, kernel_of(lambda *_: steps, (2, 1, 1)), form)
    write_grouped(Launch.from_file(path), tmp_path / "out.traceg")
    assert (tmp_path / "out.traceg").read_text().count("0000 ffffff00 0 EXIT") == 2
    summary = summarise(Launch.from_file(tmp_path / "out.traceg"))
    assert (summary.simulable, summary.warp_instructions) == (True, 2 * len(steps))
