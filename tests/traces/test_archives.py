"""Tar archives are read in place, whole or damaged, and nothing is ever unpacked."""

import io
import lzma
import random
import tarfile

import pytest

from gcl_sampler.traces import archive as archives
from tests.cli.program import counts, refusal, run
from tests.traces.synthetic import RAW, Form, streaming, trace_bytes, write_workload

KERNELS = [streaming(1, 32, trips) for trips in (1, 2, 3)]
WHOLE = [(1, 7), (2, 11), (3, 15)]
LIST = b"kernel-1.traceg\nkernel-2.traceg\nkernel-3.traceg\n"
TRACES = {f"run/kernel-{at}.traceg": trace_bytes(kernel) for at, kernel in enumerate(KERNELS, 1)}
MEMBERS = {"run/kernelslist.g": LIST, **TRACES}


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": target}


def pack(path, members, tar_format=tarfile.PAX_FORMAT):
    """A member is its bytes, or the attributes of its header."""
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w", format=tar_format) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            for attribute, value in (
                {"size": len(content)} if isinstance(content, bytes) else content
            ).items():
                setattr(member, attribute, value)
            tar.addfile(member, io.BytesIO(content) if isinstance(content, bytes) else None)
    return path


@pytest.mark.parametrize(
    "form",
    [Form(), RAW, Form(compression=".xz"), Form("6", "tracez", recent=True)],
    ids=lambda form: form.layout,
)
@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
@pytest.mark.parametrize("large_members", [False, True])
def test_archive_reads_like_its_directory(tmp_path, monkeypatch, form, compression, large_members):
    if large_members:
        monkeypatch.setattr("gcl_sampler.traces.parallel._MAX_MEMBER_BYTES_IN_MEMORY", 0)
    options = {"preset": 0} if compression == "xz" else {}
    with tarfile.open(tmp_path / "my traces", f"w:{compression}", **options) as tar:
        tar.add(write_workload(tmp_path / "run", KERNELS, form), "./a b/traces")
    assert counts(tmp_path / "my traces") == WHOLE
    assert run("inspect", tmp_path / "my traces").stderr == ""


@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_members_may_come_in_any_order_under_long_names_beside_a_macs_litter(tmp_path, tar_format):
    members = {
        "run/._kernelslist.g": b"\0\5",
        "run/._kernel-1.traceg": b"\0\5",
        **dict(reversed(MEMBERS.items())),
    }
    path = pack(tmp_path / "a.tgz", {"é" * 90 + name: data for name, data in members.items()}, tar_format)
    assert counts(path) == WHOLE
    assert run("inspect", path).stderr == ""


def test_links_within_the_archive_are_followed(tmp_path):
    links = {
        "run/kernel-2.traceg": link("kernel-1.traceg"),
        "run/kernel-3.traceg": link("run/kernel-1.traceg", tarfile.LNKTYPE),
    }
    assert counts(pack(tmp_path / "a.tar", MEMBERS | links)) == [(1, 7), (2, 7), (3, 7)]


@pytest.mark.parametrize("readable", [True, False])
def test_compressed_archive_is_not_restarted_for_each_launch(tmp_path, monkeypatch, readable):
    names = [f"kernel-{number}.traceg" for number in range(40)]
    members = dict.fromkeys(reversed(names), trace_bytes(KERNELS[0]) if readable else b"not a trace\n")
    path = pack(tmp_path / "a.tgz", members | {"kernelslist.g": "\n".join(names * 2).encode()})
    starts, decompressed = [], archives.decompressed
    monkeypatch.setattr(archives, "decompressed", lambda file: starts.append(file) or decompressed(file))
    run("inspect", path, status=0 if readable else 2)
    assert 2 <= len(starts) <= 6


@pytest.mark.parametrize(
    "stray",
    [
        {"../escaped": b"x"},
        {"run/../../escaped": b"x"},
        {"{outside}/escaped": b"x"},
        {"run/kernel-2.traceg": link("../../secret.traceg")},
        {"run/kernel-2.traceg": link("{outside}/secret.traceg")},
        {"run/kernel-2.traceg": link("../secret.traceg", tarfile.LNKTYPE)},
    ],
    ids=["parent", "parent by a detour", "absolute", "link", "absolute link", "hard link"],
)
def test_member_that_points_outside_is_refused_and_nothing_is_written(tmp_path, monkeypatch, stray):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    [(name, content)] = stray.items()
    if isinstance(content, dict):
        content = content | {"linkname": content["linkname"].format(outside=tmp_path)}
    path = pack(tmp_path / "inner" / "a.tar", MEMBERS | {name.format(outside=tmp_path): content})
    assert "points outside the archive" in refusal("inspect", path, "--skip-damaged")
    assert sorted(found.name for found in tmp_path.rglob("*")) == ["a.tar", "inner"]


def test_list_in_an_archive_cannot_name_a_file_outside_it(tmp_path):
    write_workload(tmp_path, KERNELS)
    for line in ("../kernel-1.traceg", f"{tmp_path}/kernel-1.traceg"):
        path = pack(tmp_path / "a.tar", {"kernelslist.g": f"{line}\n".encode()})
        assert "which is outside the archive" in refusal("inspect", path)


@pytest.mark.parametrize("bytes_kept", [0, 200, 512 + 100], ids=["at a header", "in a header", "in a member"])
def test_cut_archive_is_refused_or_loses_only_what_is_gone(tmp_path, bytes_kept):
    path = pack(tmp_path / "a.tar", MEMBERS)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"run/kernel-3.traceg") + bytes_kept])
    error = refusal("inspect", path).partition("error: ")[2]
    assert "kernel-3.traceg" in error
    assert "cut short" in error
    assert counts(path, "--skip-damaged") == WHOLE[:2]


def test_cut_compressed_archive_keeps_the_launches_before_the_cut(tmp_path):
    noise = {"run/input.bin": random.Random(0).randbytes(200_000)}
    members = dict([*list(MEMBERS.items())[:3], *noise.items(), *list(MEMBERS.items())[3:]])
    path = tmp_path / "a.tar.xz"
    path.write_bytes(lzma.compress(pack(tmp_path / "a.tar", members).read_bytes(), preset=0)[:100_000])
    assert "names kernel-3.traceg, but the archive is cut short before it" in refusal("inspect", path)
    assert counts(path, "--skip-damaged") == WHOLE[:2]


def test_archive_cut_before_its_list_says_so(tmp_path):
    path = pack(tmp_path / "a.tar", {**TRACES, "run/kernelslist.g": LIST})
    path.write_bytes(path.read_bytes()[:2000])
    assert "cut short or damaged, before any kernel list" in refusal("inspect", path)


def test_archive_that_fails_its_checksum_is_refused(tmp_path):
    path = pack(tmp_path / "a.tgz", MEMBERS)
    data = bytearray(path.read_bytes())
    data[-6] ^= 1
    path.write_bytes(data)
    assert "the compressed data is damaged" in refusal("inspect", path, "--skip-damaged")


@pytest.mark.parametrize(
    ("name", "header", "cause"),
    [
        ("x", {"size": -512}, "impossible size"),
        ("x", {"size": 1 << 40, "type": tarfile.GNUTYPE_LONGNAME}, "impossible size"),
        ("kernelslist", {"size": 1 << 40}, "limit of 512 MiB"),
    ],
    ids=["negative", "endless name", "endless list"],
)
def test_impossible_size_is_refused(tmp_path, name, header, cause):
    member = tarfile.TarInfo(name)
    for attribute, value in header.items():
        setattr(member, attribute, value)
    (tmp_path / "a.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(2048))
    assert cause in refusal("inspect", tmp_path / "a.tar")


def test_archive_of_a_whole_suite_is_refused(tmp_path):
    path = pack(tmp_path / "a.tar", MEMBERS | {"lud/small/kernelslist.g": LIST})
    assert "several workloads, such as lud/small and run.\nUnpack it" in refusal("inspect", path)


def test_replaced_archive_is_listed_again(tmp_path):
    assert counts(pack(tmp_path / "a.tar", MEMBERS)) == WHOLE
    assert counts(pack(tmp_path / "a.tar", {**TRACES, "run/kernelslist.g": b"kernel-3.traceg\n"})) == [
        (1, 15)
    ]
