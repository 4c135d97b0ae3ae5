"""The cache state that `sample` infers from one SM."""

from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.gpu.l2 import Footprint, L2Model
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, open_workload, summarise
from gcl_sampler.traces.one_sm import touch_as_whole_launch
from gcl_sampler.traces.values import read_values
from gcl_sampler.workflows.analyse import analyse

STORED = Path(__file__).with_name("one-sm-v1.traceg")


def every_fourth(first, lines):
    """What one of 4 SMs reads of an array whose blocks read a line each."""
    return Footprint(np.array([[line, 1, 0xF] for line in range(first, first + lines, 4)], np.uint64))


@pytest.mark.parametrize(("lines", "fits"), [(80, True), (200, False)])
def test_an_array_stays_in_l2_only_if_every_sms_part_of_it_fits(lines, fits):
    l2 = L2Model(100 * 128)
    assert touch_as_whole_launch(l2, every_fourth(0, lines), 4, 100).read_misses == lines * 4
    again = touch_as_whole_launch(l2, every_fourth(0, lines), 4, 100)
    assert again.read_misses == 0 if fits else again.read_misses > again.read_hits


def test_lines_that_other_sms_fetched_are_warm():
    l2 = L2Model(100 * 128)
    touch_as_whole_launch(l2, every_fourth(0, 80), 4, 100)
    assert touch_as_whole_launch(l2, every_fourth(2, 80), 4, 100).read_misses == 0


def test_an_sm_that_touched_nothing_causes_no_traffic():
    assert not any(touch_as_whole_launch(L2Model(128), Footprint.from_bytes(b""), 1e9, 1))


def test_a_launch_without_a_footprint_gets_the_whole_launchs_traffic_too(trace, ring_program, tmp_path):
    # The two kernels have arrays of their own, of 16 blocks × 40 threads × (4 + 16) bytes to read.
    trace("-o", tmp_path, "--", ring_program, "a:16", "large:16", "large:16")
    assert analyse(open_workload(tmp_path), jobs=1).traffic["read_misses"].tolist() == [400, 400, 0]


def test_version_1_of_a_one_sm_trace_stays_readable():
    summary = summarise(Launch.from_file(STORED))
    assert (summary.warp_instructions, summary.thread_instructions, summary.simulable) == (6, 160, False)
    assert summary.footprint.runs.tolist() == [[0x200, 1, 0x3], [0x210, 2, 0xFF0]]
    assert read_values(summary.header)[0].maximum == 31


@pytest.mark.parametrize(("run", "message"), [("f:2", "unreadable run 'f:2'"), ("f:fffff:1", "the limit")])
def test_a_damaged_footprint_is_refused(tmp_path, run, message):
    (tmp_path / "kernel-1.traceg").write_text(STORED.read_text().replace("f:2:ff0", run))
    with pytest.raises(InputError, match=rf"kernel-1.traceg: .*{message}"):
        summarise(Launch.from_file(tmp_path / "kernel-1.traceg"))
