"""Files as earlier releases and other tools wrote them. They must stay readable, so never regenerate them."""

from pathlib import Path

import pytest

from gcl_sampler.traces import Launch, read_header, summarise
from gcl_sampler.traces.values import read_values
from tests.traces.decoded import read_warps

EXAMPLES = Path(__file__).with_name("examples")
TRACES = [
    *(f"tracers/version-{version}.traceg" for version in ("1.2", 3, 4, 5, 6)),
    *("tracers/version-5.trace", "tracers/version-6.trace", "tracers/version-6.tracez"),
    "values-1/kernel-1.traceg",
]


def warp(block):
    return [
        ((0x00, "LDG.E.64", (4,), (2,), 8, 0), 0b1011, [0x1000 + block, 0x1008, 0xFF0]),
        ((0x10, "BAR.SYNC", (), (4,), 0, 0), 0b1111, []),
        ((0x20, "EXIT", (), (), 0, 0), 0b1111, []),
    ]


@pytest.mark.parametrize("name", TRACES)
def test_trace_of_each_version_holds_the_same_launch(name):
    assert read_warps(EXAMPLES / name) == {(0, 0): warp(0), (1, 0): warp(1)}


def test_values_of_version_1_are_read():
    header = read_header(Launch.from_file(EXAMPLES / "values-1" / "kernel-1.traceg"))
    assert read_values(header) == {0: (1.5, 2, -0.25, -8, 0, 1, 3, 1.2e9)}


def test_one_sm_trace_of_version_1_has_one_block_and_the_whole_launchs_counts():
    path = EXAMPLES / "one-sm-1" / "kernel-1.traceg"
    summary = summarise(Launch.from_file(path))
    assert read_warps(path) == {(0, 0): warp(0)}
    assert (summary.warp_instructions, summary.thread_instructions, summary.simulable) == (6, 22, False)
