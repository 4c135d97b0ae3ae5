"""The digest follows what a trace holds, and not how it is stored."""

import lzma

import pytest

from gcl_sampler.corpus.suite.fingerprint import fingerprint
from gcl_sampler.traces import Header, open_workload

WARP = """warp = 0
insts = 3
0000 ffffffff 1 R2 MOV 0 0 0
0010 0000000f 1 R3 LDG.E 1 R2 4 1 0x1000 4 0
0020 ffffffff 0 EXIT 0 0 0
"""
BLOCKS = "".join(f"#BEGIN_TB\nthread block = {x},0,0\n{WARP}#END_TB\n" for x in range(2))
FIRST = Header("load", 1, (2, 1, 1), (32, 1, 1), registers=8, binary_version=75).text() + BLOCKS
SECOND = FIRST.replace("0x1000", "0x2000")


def fingerprint_of(directory, files):
    directory.mkdir()
    for name, text in files.items():
        (directory / name).write_bytes(lzma.compress(text.encode()) if ".xz" in name else text.encode())
    (directory / "kernelslist.g").write_text("".join(f"{name}\n" for name in files))
    return fingerprint(open_workload(directory))


@pytest.fixture
def original(tmp_path):
    return fingerprint_of(tmp_path / "original", {"kernel-1.traceg": FIRST, "kernel-2.traceg": SECOND})


def test_names_compression_and_the_spelling_of_addresses_do_not_count(original, tmp_path):
    listed = FIRST.replace("4 1 0x1000 4", "4 0 0x1000 0x1004 0x1008 0x100c").replace("= load", "= renamed")
    files = {"kernel-7.traceg.xz": listed, "kernel-3.traceg": SECOND}
    assert fingerprint_of(tmp_path / "other", files) == original
    assert (original.launches, original.warp_instructions) == (2, 12)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0x1000 4", "0x1000 8"),
        ("0000000f", "000000f0"),
        ("MOV", "S2R"),
        ("1 R3", "1 R4"),
        ("E 1 R2", "E 1 R3"),
        ("0020 ", "0030 "),
        ("nregs = 8", "nregs = 64"),
        ("shmem = 0", "shmem = 128"),
        ("binary version = 75", "binary version = 86"),
    ],
)
def test_one_change_that_a_simulator_would_see_changes_the_digest(original, tmp_path, old, new):
    files = {"kernel-1.traceg": FIRST.replace(old, new, 1), "kernel-2.traceg": SECOND}
    assert fingerprint_of(tmp_path / "other", files).digest != original.digest


def test_the_order_of_launches_counts(original, tmp_path):
    files = {"kernel-1.traceg": SECOND, "kernel-2.traceg": FIRST}
    assert fingerprint_of(tmp_path / "other", files).digest != original.digest
