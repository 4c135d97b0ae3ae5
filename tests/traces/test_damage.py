"""A damaged trace gets a message with file, line and cause, and is never read as a whole one."""

import lzma
import random
import re
import struct
import zlib

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, summarise
from tests.cli.program import counts, refusal, run
from tests.traces.decoded import read_warps
from tests.traces.synthetic import RAW, Form, streaming, trace_bytes, trace_text, varied, write_workload

# Two blocks of two warps, each of 11 records.
KERNEL = streaming()
TEXT, RAW_TEXT = trace_text(KERNEL), trace_text(KERNEL, RAW)
FIRST_RECORD = "0000 ffffffff 1 R2 S2R 0 0 0 \n"
SECOND_BLOCK = TEXT.rindex("#BEGIN_TB")


def changed(old, new, text=TEXT):
    assert old in text
    return text.replace(old, new, 1)


def line_of(text, mark):
    """The line on which `mark` first starts; for None, the last line."""
    return len(text.splitlines()) if mark is None else text.count("\n", 0, text.index(mark)) + 1


# The damaged text, what stands on the line to blame, and the cause.
GROUPED_DAMAGE = {
    "cut mid-line": (
        TEXT[: TEXT.rindex("LDG") + 2],
        None,
        "promises 11 instructions but the file ends in the middle of a line, after 6",
    ),
    "cut in the last number of a record": (
        TEXT[: TEXT.index("R2 0 4 ") + 6],
        None,
        "in the middle of a line, after 1",
    ),
    "cut after a line": (
        TEXT[: TEXT.index("0020 ")],
        None,
        "warp 0 promises 11 instructions but the file ends after 2",
    ),
    "cut before the last marker": (TEXT[: TEXT.rindex("#END_TB")], None, "before its #END_TB"),
    "cut in the header": (TEXT[:50], None, "ends in the middle of its header"),
    "cut after a line of the header": (TEXT[: TEXT.index("-block")], None, "no `-block dim"),
    "header alone": (
        TEXT[: TEXT.index("#BEGIN_TB")],
        None,
        "the grid has 2 blocks but the file ends after 0",
    ),
    "too few blocks": (TEXT[:SECOND_BLOCK], None, "the grid has 2 blocks but the file ends after 1"),
    "a huge grid and few blocks": (changed("(2,1,1)", "(2147483647,1,1)"), None, "has 2147483647 blocks"),
    "count too large": (
        changed("insts = 11", "insts = 12"),
        "warp = 1",
        "promises 12 instructions but the next warp starts after 11",
    ),
    "count huge": (changed("insts = 11", "insts = 4000000000"), "warp = 1", "promises 4000000000"),
    "count beyond the limit": (changed("insts = 11", "insts = 99999999999"), "insts", "outside the limits"),
    "count negative": (changed("insts = 11", "insts = -1"), "insts", "is -1, outside the limits"),
    "count too small": (
        changed("insts = 11", "insts = 10"),
        "0060 ",
        "promises 10 instructions but has more",
    ),
    "grouped after the cut": (
        changed("0060 ffffffff 0 EXIT", "0060 ffffffff 0 NOP"),
        "NOP",
        "warp 0 of block 0,0,0 stops without an EXIT",
    ),
    "later one-SM format": (changed("-nvbit", "-gcl one sm = 2\n-nvbit"), "-gcl", "format version 2"),
    "empty warp": (changed("insts = 11", "insts = 0"), "insts", "warp 0 of block 0,0,0 is empty"),
    "empty block": (
        TEXT[:SECOND_BLOCK] + "#BEGIN_TB\nthread block = 1,0,0\n#END_TB\n",
        None,
        "block 1,0,0 is empty",
    ),
    "block without coordinates": (TEXT[:SECOND_BLOCK] + "#BEGIN_TB\n#END_TB\n", None, "the block is empty"),
    "missing warp": (TEXT[: TEXT.rindex("warp = 1")] + "#END_TB\n", None, "has 1 of its 2 warps"),
    "warp twice": (changed("warp = 1", "warp =  0"), "warp =  0", "warp 0 appears twice"),
    "warp outside the block": (
        changed("warp = 1", "warp = 2"),
        "warp = 2",
        "is 2, outside the limits of 0 to 1",
    ),
    "block twice": (changed("block = 1,0,0", "block =  0,0,0"), "block =  0", "block 0,0,0 appears twice"),
    "block outside the grid": (
        changed("block = 1,0,0", "block = 0,1,0"),
        "block = 0,1",
        "outside the limits",
    ),
    "a second trace appended": (TEXT + "-kernel name = next\n", None, "expected #BEGIN_TB, found '-kernel'"),
    "zeros after a crash": (TEXT[: TEXT.index("0020 ")] + "\0" * 99 + "\n", None, "expected a record"),
    "short mask": (changed("0010 ffffffff", "0010 fffffff"), "0010 ", "expected a mask of 8 hex digits"),
    "too few registers": (changed("IMAD.WIDE 1", "IMAD.WIDE 2"), "IMAD", "expected a register, found '0'"),
    "register beyond the limit": (changed("R3 IMAD", "R256 IMAD"), "IMAD", "is 256, outside the limits"),
    "too few deltas": (changed("4 1 0x7f2000000000 4", "4 2 0x7f2000000000 4"), "LDG", "an address delta"),
    "too few addresses": (
        changed("4 1 0x7f2000000000 4", "4 0 0x7f2000000000"),
        "LDG",
        "an address for each",
    ),
    "unknown address mode": (changed("4 1 0x7f2000000000", "4 7 0x7f2000000000"), "LDG", "address mode is 7"),
    "address of 65 bits": (
        changed("0x7f2000000000", "0x10000000000000000"),
        "LDG",
        "expected a base address",
    ),
    "line info not announced": (changed(FIRST_RECORD, "5 " + FIRST_RECORD), "S2R", "with line info off"),
    "line beyond the limit": (changed("R2 0 4 ", "R2 0 4" + " 1" * (1 << 20)), "IMAD", "limit of 1 MiB"),
    "header beyond the limit": ("-kernel name = " + "x" * (5 << 20), None, "limit of 4 MiB"),
    "grid beyond the limit": (
        changed("(2,1,1)", "(65536,65536,1)"),
        "-grid",
        "outside the limits of 1 to 2,147,483,647",
    ),
    "grid of nothing": (changed("(2,1,1)", "(0,1,1)"), "-grid", "outside the limits"),
    "grid of two numbers": (changed("(2,1,1)", "(2,1)"), "-grid", "not (x,y,z)"),
    "block beyond the limit": (
        changed("(64,1,1)", "(64,64,1)"),
        "-block",
        "outside the limits of 1 to 2,048",
    ),
    "word for a number": (changed("nregs = 16", "nregs = many"), "-nregs", "'many', not a number"),
    "setting twice": (changed("-shmem = 0", "-kernel id = 2"), "-kernel id = 2", "`kernel id` twice"),
    "setting without a value": (changed("-shmem = 0", "-shmem"), "-shmem", "has no `=`"),
    "later tracer": (changed("tracer version = 5", "tracer version = 7"), "-accelsim", "reads up to 6"),
    "another program's text": ("Segmentation fault\n", None, "does not start with a trace's"),
    "Git LFS pointer": ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "version", "Git LFS pointer"),
    "bare carriage returns": (TEXT.replace("\n", "\r"), "-kernel", "bare carriage returns"),
    "blank file": ("\n", None, "is empty"),
}
RAW_DAMAGE = {
    "raw, cut mid-line": (RAW_TEXT[: RAW_TEXT.rindex("LDG") + 2], None, "ends in the middle of a line"),
    "raw, cut after a line": (
        RAW_TEXT[: RAW_TEXT.rindex("\n", 0, -1) + 1],
        None,
        "the file ends before warp",
    ),
    "raw, missing block": (
        re.sub(r"(?m)^1 0 0 .*\n", "", RAW_TEXT),
        None,
        "2 blocks of 2 warps but the file ends after 2 warps",
    ),
    "raw, block outside the grid": (
        changed("\n1 0 0 ", "\n2 0 0 ", RAW_TEXT),
        "2 0 0 ",
        "outside the limits",
    ),
    "raw, without places": (re.sub(r"(?m)^\d 0 0 \d ", "", RAW_TEXT), "S2R", "fits no raw trace"),
}
DAMAGE = GROUPED_DAMAGE | RAW_DAMAGE


@pytest.fixture
def traces(tmp_path):
    return write_workload(tmp_path / "traces", [KERNEL] * 3)


@pytest.mark.parametrize("damage", DAMAGE)
def test_message_names_file_line_and_cause_and_skipping_keeps_launch_numbers(traces, damage):
    text, mark, cause = DAMAGE[damage]
    (traces / "kernel-2.traceg").write_text(text)
    first_line, *rest = refusal("inspect", traces).splitlines()
    assert first_line.startswith(f"error: {traces}/kernel-2.traceg:{line_of(text, mark)}: ")
    assert cause in first_line
    assert "Use --skip-damaged to go on with the 2 whole ones." in rest[-1]
    assert counts(traces, "--skip-damaged") == [(1, 44), (3, 44)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", ":1: is empty"),
        (lzma.compress(b""), ":1: is empty"),
        (TEXT.encode("utf-16"), ":1: is UTF-16"),
        (random.Random(0).randbytes(5000), ":1: does not start with"),
    ],
    ids=["empty", "empty when unpacked", "UTF-16", "noise"],
)
def test_first_launch_that_is_no_trace_is_refused_or_skipped(traces, data, cause):
    (traces / "kernel-1.traceg").write_bytes(data)
    assert f"kernel-1.traceg{cause}" in refusal("inspect", traces)
    assert counts(traces, "--skip-damaged") == [(2, 44), (3, 44)]


@pytest.mark.parametrize("compression", [".xz", ".gz", ".zst"])
@pytest.mark.parametrize("lost_bytes", [1, 100])
def test_cut_compressed_trace_is_refused_even_if_all_its_text_is_there(tmp_path, compression, lost_bytes):
    path = write_workload(tmp_path, [KERNEL], Form(compression=compression)) / f"kernel-1.traceg{compression}"
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    assert re.match(rf"error: {re.escape(str(path))}(:\d+)?: .*cut short", refusal("inspect", tmp_path))


def test_cut_compressed_trace_names_the_line_that_it_reached(tmp_path):
    path = tmp_path / "kernel-1.traceg.gz"
    path.write_bytes(trace_bytes(streaming(blocks=20), Form(compression=".gz"))[:-300])
    line = zlib.decompressobj(wbits=31).decompress(path.read_bytes()).count(b"\n") + 1
    assert line > 100
    assert f"{path}:{line}: the data ends early" in refusal("inspect", path)


def test_flipped_bit_in_compressed_data_is_found(tmp_path):
    data = bytearray(trace_bytes(KERNEL, Form(compression=".xz")))
    data[len(data) // 2] ^= 1
    (tmp_path / "kernel-1.traceg.xz").write_bytes(data)
    assert "the compressed data is damaged" in refusal("inspect", tmp_path / "kernel-1.traceg.xz")


@pytest.mark.parametrize(
    "form", [Form(), RAW, Form("6", "tracez", recent=True)], ids=["grouped", "raw", "tracez"]
)
def test_trace_cut_at_any_byte_is_refused_unless_it_lost_no_record(tmp_path, form):
    kernel = streaming(blocks=2, threads=32, trips=1)
    data, path = trace_bytes(kernel, form), tmp_path / f"kernel-1.{form.layout}"
    accepted = []
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        try:
            assert summarise(Launch.from_file(path)).warp_instructions == kernel.warp_instructions
            accepted.append(size)
        except InputError as error:
            assert error.path == str(path)
    assert len(data) in accepted
    assert min(accepted) >= len(data) - len(" 0 \n")


def test_tracez_with_any_field_overwritten_is_read_or_refused(tmp_path):
    data = trace_bytes(varied(recent=True), Form("6", "tracez", recent=True))
    path, chance, refused = tmp_path / "kernel-1.tracez", random.Random(1), 0
    for _ in range(300):
        at = chance.randrange(data.index(b"\0"), len(data) - 4)
        field = struct.pack("<I", chance.choice([0, 1, 65, 1 << 20, 2**32 - 1]))
        path.write_bytes(data[:at] + field + data[at + 4 :])
        try:
            assert sum(map(len, read_warps(path).values())) == varied(recent=True).warp_instructions
        except InputError:
            refused += 1
    assert refused > 100


def test_text_under_a_tracez_name_is_refused(tmp_path):
    (tmp_path / "kernel-1.tracez").write_text(TEXT)
    assert "not a .tracez file" in refusal("inspect", tmp_path / "kernel-1.tracez")


def test_skipping_says_how_much_was_left_out_and_why(traces):
    (traces / "kernel-2.traceg").unlink()
    output = run("inspect", traces, "--skip-damaged", "--json")
    assert "left out 1 of 3 launches (33.3%)" in output.stderr
    cause = f"{traces}/kernelslist.g:3: names kernel-2.traceg, which does not exist."
    assert output.json["skipped"] == [{"launch": 2, "cause": cause}]


def test_workload_with_no_whole_launch_is_refused_even_when_skipping(traces):
    for path in traces.glob("*.traceg"):
        path.write_text(TEXT[:SECOND_BLOCK])
    message = refusal("inspect", traces, "--skip-damaged")
    assert "3 of 3 launches" in message
    assert "--skip-damaged" not in message


def test_trace_of_a_window_of_instructions_needs_no_exit(traces):
    (traces / "kernel-2.traceg").write_text(TEXT.replace("EXIT", "NOP"))
    assert counts(traces) == [(1, 44), (2, 44), (3, 44)]


def test_unreadable_values_are_blamed_on_their_trace(traces, tmp_path):
    (traces / "kernel-2.traceg").write_text(changed("-nvbit", "-gcl values 1 = 10:1,2\n-nvbit"))
    message = refusal("sample", traces, "-o", tmp_path / "plan", "--method", "gcl-paper")
    assert message.startswith(f"error: {traces}/kernel-2.traceg")
    assert "unreadable entry '10:1,2'" in message


def test_mended_trace_is_read_again(traces):
    (traces / "kernel-2.traceg").write_text(TEXT[:SECOND_BLOCK])
    refusal("inspect", traces)
    (traces / "kernel-2.traceg").write_text(TEXT)
    assert counts(traces) == [(1, 44), (2, 44), (3, 44)]


def test_damaged_text_cannot_steer_the_terminal(traces):
    (traces / "kernel-2.traceg").write_text(changed("(2,1,1)", "\x1b[2J"))
    (traces / "kernelslist.g").write_text("kernel-2.traceg\nkernel-\x1b[2J.traceg\n")
    assert "\x1b" not in refusal("inspect", traces)
