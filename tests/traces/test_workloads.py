"""Kernel lists and directories as people have them."""

import codecs
import lzma
import os
import threading
import zipfile

import pytest

from gcl_sampler.traces import open_workload, read_header
from gcl_sampler.traces.storage import text_chunks
from gcl_sampler.traces.workload import Workload
from tests.cli.program import counts, refusal, run
from tests.traces.synthetic import RAW, Form, streaming, write_kernel, write_workload

# One warp each, of 3 + 4 × trips records.
KERNELS = [streaming(1, 32, trips) for trips in (1, 2, 3)]
WHOLE = [(1, 7), (2, 11), (3, 15)]
LIST = "MemcpyHtoD,0x00007f2000000000,4096\nkernel-1.traceg\nkernel-2.traceg\nkernel-3.traceg\n"


@pytest.fixture
def traces(tmp_path):
    return write_workload(tmp_path / "my run [1]" / "traces", KERNELS)


def test_inspect_describes_each_launch(tmp_path):
    write_workload(tmp_path, [streaming(3, 40, 1, name="_Z3addv")])
    sizes = {"grid": [3, 1, 1], "block": [40, 1, 1], "warp_instructions": 42, "thread_instructions": 720}
    assert run("inspect", tmp_path, "--json").json["launches"] == [{"launch": 1, "name": "_Z3addv", **sizes}]
    assert run("inspect", tmp_path).stdout.split()[-6:] == ["add", "1", "42", "total", "1", "42"]


def test_directory_its_list_and_its_parents_are_one_workload(traces, monkeypatch):
    assert counts(traces) == counts(traces / "kernelslist.g") == counts(traces.parent) == WHOLE
    monkeypatch.chdir(traces)
    assert counts(".") == counts("kernelslist.g") == counts("../..") == WHOLE


def test_one_trace_is_a_workload_of_one_launch(traces):
    assert counts(traces / "kernel-2.traceg") == [(1, 11)]


LISTS = {
    "crlf": LIST.replace("\n", "\r\n").encode(),
    "bom before a name": codecs.BOM_UTF8 + LIST.partition("\n")[2].encode(),
    "joined lists, each with a bom": LIST.replace("\nkernel", "\n\ufeffkernel").encode(),
    "utf-16": LIST.encode("utf-16"),
    "no last newline": LIST.rstrip().encode(),
    "blank and padded lines": LIST.replace("\n", " \n\n\t").encode(),
    "allocations and copies": LIST.replace(
        "\n", "\ncudaMalloc,0x7f00,64\nMemcpyDtoH,0x7f00,64,label\n"
    ).encode(),
    "comments": LIST.replace("\n", " # as traced\n# kernel-9.traceg\n// kernel-8.traceg\n").encode(),
    "a copy labelled like a trace": f"MemcpyHtoD,0x7f00,64,input.trace\n{LIST}".encode(),
    "relative paths": LIST.replace("kernel-1", "./kernel-1")
    .replace("kernel-2", "../traces/kernel-2")
    .encode(),
    "from a spreadsheet": LIST.replace("\nkernel", '\n"kernel').replace("traceg\n", 'traceg",,\n').encode(),
    "naming .xz files since unpacked": LIST.replace(".traceg", ".traceg.xz").encode(),
}


@pytest.mark.parametrize("saving", LISTS)
def test_list_saved_another_way_gives_the_same_launches_without_remark(traces, saving):
    (traces / "kernelslist.g").write_bytes(LISTS[saving])
    assert counts(traces) == WHOLE
    assert run("inspect", traces).stderr == ""


def test_line_that_is_neither_trace_nor_command_is_pointed_out(traces):
    (traces / "kernelslist.g").write_text(LIST + "cut here\n")
    assert counts(traces) == WHOLE
    assert "kernelslist.g:5: passed over 'cut here'" in run("inspect", traces).stderr


def test_order_is_the_lists_and_a_file_named_twice_is_two_launches(traces):
    (traces / "subset.txt").write_text(f"kernel-3.traceg\n{traces}/kernel-1.traceg\nkernel-3.traceg\n")
    assert counts(traces / "subset.txt") == [(1, 15), (2, 7), (3, 15)]


def test_list_may_mix_layouts_and_compressions(tmp_path):
    forms = [Form(compression=".xz"), RAW, Form("6", "tracez", recent=True)]
    names = [write_kernel(tmp_path, KERNELS[at], form, at + 1).name for at, form in enumerate(forms)]
    (tmp_path / "kernelslist.g").write_text("\n".join(names))
    assert counts(tmp_path) == WHOLE


def test_directory_in_which_every_file_was_compressed_afterwards_is_read(traces):
    for path in list(traces.iterdir()):
        path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes(), preset=0))
        path.unlink()
    assert counts(traces) == WHOLE
    (traces / "kernelslist.g").write_text("kernel-2.traceg\n")
    assert counts(traces) == [(1, 11)]


@pytest.mark.parametrize("stub", ["k", "kern", "kernel-", "kernel-3", "kernel-3.tra"])
def test_list_cut_in_a_name_is_refused_or_loses_only_that_launch(traces, stub):
    (traces / "kernelslist.g").write_text(LIST.removesuffix("kernel-3.traceg\n") + stub)
    assert f"kernelslist.g:4: the list is cut short in the middle of a name, '{stub}'" in refusal(
        "inspect", traces
    )
    assert counts(traces, "--skip-damaged") == WHOLE[:2]


def test_list_cut_after_a_line_is_betrayed_by_the_traces_that_it_leaves_out(traces):
    (traces / "kernelslist.g").write_text(LIST.removesuffix("kernel-3.traceg\n"))
    assert "leaves out 1 of its traces, such as kernel-3.traceg" in run("inspect", traces).stderr
    assert run("inspect", traces / "kernelslist.g").stderr == ""


@pytest.mark.parametrize(
    ("stand_in", "cause"),
    [
        (lambda path: None, "which does not exist"),
        (lambda path: path.symlink_to("gone"), "a link to a file that does not exist"),
        (lambda path: path.symlink_to(path.name), "which cannot be read"),
        (lambda path: path.mkdir(), "which is not a regular file"),
        (os.mkfifo, "which is not a regular file"),
    ],
    ids=["nothing", "dead link", "looping link", "directory", "pipe"],
)
def test_missing_trace_is_blamed_on_its_line_of_the_list(traces, stand_in, cause):
    (traces / "kernel-2.traceg").unlink()
    stand_in(traces / "kernel-2.traceg")
    assert f"{traces}/kernelslist.g:3: names kernel-2.traceg, {cause}" in refusal("inspect", traces)
    assert counts(traces, "--skip-damaged") == [WHOLE[0], WHOLE[2]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", ":1: names no launches"),
        (b"MemcpyHtoD,0x7f00,64\n", ":1: names no launches"),
        (b"kernel-1.traceg\n\0\0\0", ":2: is not a text file"),
        (b"kernel-" + b"9" * 5000 + b".traceg\n", ":1: names kernel-999"),
        (b"\n" * 10_000_001, ":10000001: has more than the limit of 10,000,000 lines"),
    ],
    ids=["empty", "copies alone", "zeros", "endless name", "too many lines"],
)
def test_unusable_list_is_refused(traces, data, cause):
    (traces / "kernelslist.g").write_bytes(data)
    assert f"kernelslist.g{cause}" in refusal("inspect", traces)


def test_list_beyond_the_size_limit_is_refused(traces):
    os.truncate(traces / "kernelslist.g", 1 << 30)
    assert "larger than the limit of 512 MiB" in refusal("inspect", traces)


def test_what_is_no_workload_is_named(tmp_path):
    assert "nothing: does not exist" in refusal("inspect", tmp_path / "nothing")
    assert "holds no kernel list" in refusal("inspect", tmp_path)
    os.mkfifo(tmp_path / "kernelslist.g")
    assert "is a pipe or a device" in refusal("inspect", tmp_path / "kernelslist.g")
    assert "is not a regular file" in refusal("inspect", tmp_path)
    with zipfile.ZipFile(tmp_path / "traces.zip", "w") as archive:
        archive.writestr("kernelslist.g", LIST)
    assert "It is a zip archive" in refusal("inspect", tmp_path / "traces.zip")


def test_launches_count_from_one_whatever_the_tracers_ids(tmp_path):
    workload = open_workload(write_workload(tmp_path, KERNELS, ids=[6, 10, 9]))
    assert counts(tmp_path) == WHOLE
    assert [read_header(workload.launch(number)).kernel_id for number in (1, 2, 3)] == [6, 10, 9]


def test_grouped_list_wins_over_the_raw_one_that_it_was_made_from(traces):
    write_workload(traces, KERNELS, RAW)
    assert [file.name.rpartition(".")[2] for file in open_workload(traces).files] == ["traceg"] * 3
    assert run("inspect", traces).stderr == ""


@pytest.mark.parametrize(
    ("form", "list_names"),
    [(RAW, (None, None)), (Form(), ("kernelslist.g", "kernelslist_ctx_0xb0.g"))],
    ids=["raw", "grouped"],
)
def test_contexts_follow_one_another_and_keep_their_own_ids(tmp_path, form, list_names):
    write_workload(tmp_path, KERNELS[:2], form, context="0xa0", list_name=list_names[0])
    write_workload(tmp_path, KERNELS[2:], form, context="0xb0", list_name=list_names[1])
    launches = map(open_workload(tmp_path).launch, (1, 2, 3))
    assert [(one.context, read_header(one).kernel_id) for one in launches] == [
        ("0xa0", 1),
        ("0xa0", 2),
        ("0xb0", 1),
    ]
    assert counts(tmp_path) == WHOLE
    assert "has 2 kernel lists" in run("inspect", tmp_path).stderr


def test_contexts_list_under_two_names_counts_once(tmp_path):
    for list_name in ("kernelslist.g", "kernelslist_ctx_0xa0.g"):
        write_workload(tmp_path, KERNELS, context="0xa0", list_name=list_name)
    assert counts(tmp_path) == WHOLE


def test_context_that_was_never_grouped_is_pointed_out(tmp_path):
    write_workload(tmp_path, KERNELS, context="0xa0")
    write_workload(tmp_path, KERNELS[:1], RAW, context="0xb0")
    assert "leaves out 1 of its traces, such as kernel-1-ctx_0xb0.trace" in run("inspect", tmp_path).stderr


def test_ranks_follow_in_numeric_order(tmp_path):
    for rank, kernel in zip((0, 2, 10), KERNELS, strict=True):
        write_workload(tmp_path / f"rank-{rank}", [kernel])
    assert counts(tmp_path) == WHOLE


@pytest.mark.parametrize("other", ["lud", "lud/size-64/traces"])
def test_directory_of_several_workloads_is_refused(tmp_path, other):
    write_workload(tmp_path / "bfs", KERNELS)
    write_workload(tmp_path / other, KERNELS)
    assert f"several workloads, such as bfs and {other}" in refusal("inspect", tmp_path)


def test_plan_beside_or_among_the_traces_is_not_taken_for_a_workload(traces):
    run("sample", traces, "-o", traces.parent / "plan")
    run("sample", traces, "-o", traces / "plan")
    assert counts(traces.parent) == counts(traces) == WHOLE


def test_reader_that_nobody_waits_for_stops(tmp_path):
    """An interrupt must not have to sit out a huge launch."""
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 1 << 30)
    started, finished = threading.Event(), []

    def read(launch):
        if launch.number == 1:
            return started.wait()
        for _ in text_chunks((tmp_path / "huge").open("rb").__enter__, "huge"):
            started.set()
        return finished.append(launch.number)

    files = open_workload(write_workload(tmp_path, KERNELS[:2])).files
    results = Workload(tmp_path, files).map(read, jobs=2)
    assert next(results) == (1, True)
    results.close()
    assert finished == []


def test_traces_without_a_list_follow_their_ids_and_count_once_in_any_form(tmp_path):
    write_workload(tmp_path, KERNELS, ids=[2, 10, 100])
    (tmp_path / "kernelslist.g").unlink()
    write_kernel(tmp_path, KERNELS[0], RAW, 2)
    write_kernel(tmp_path, KERNELS[1], Form(compression=".xz"), 10)
    (tmp_path / "._kernel-2.traceg").write_bytes(b"\0\5\26\7")
    assert counts(tmp_path) == WHOLE
    assert all(file.name.endswith(".traceg") for file in open_workload(tmp_path).files)
