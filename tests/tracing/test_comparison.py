"""The comparison that `make test-gpu` relies on, tried where there is no GPU."""

import lzma
import re
from pathlib import Path

import pytest

from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.gpu import PRESETS
from gcl_sampler.traces import Launch
from gcl_sampler.tracing.settings import TracerSettings, TraceScope
from gcl_sampler.tracing.sink import TracerSink
from tests.tracing import comparison, toy
from tests.tracing.hardware_run import allocations_of

DRIVER = Path(__file__).with_name("smooth.py")


@pytest.fixture(scope="module")
def tracings(cuda_tools, tmp_path_factory):
    """The tracer's session, on a device whose buffers lie elsewhere; and the emulator's own."""
    directory = tmp_path_factory.mktemp("tracings")
    device = EmulatedDevice(
        PRESETS["ampere"], TracerSink(TracerSettings(directory / "moved", 4, TraceScope(True))), 80
    )
    device.allocate(12345, "u1")
    allocations = allocations_of(DRIVER, device)
    moved = comparison.Tracing(toy.launches_of(directory / "moved"), allocations)
    return moved, comparison.emulated(DRIVER, directory / "emulated", 80)


def test_the_place_of_a_buffer_makes_no_difference(tracings):
    assert tracings[0].allocations != tracings[1].allocations
    assert list(comparison.differences(*tracings)) == []


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(STG\S* .* 1 0x\w+) 4 ", r"\1 8 ", "other addresses"),
        (r"(STS\S* .* 1 0x\w+) 4 ", r"\1 8 ", "other addresses"),
        (r"0010 ffffffff", "0010 7fffffff", "at PC 0x0010"),
        (r"-nregs = \d+", "-nregs = 99", "99) instead of"),
    ],
)
def test_one_changed_record_is_found(tracings, tmp_path, pattern, replacement, message):
    moved, expected = tracings
    text = lzma.decompress(moved.launches[0].path.read_bytes()).decode()
    (tmp_path / "kernel-1.traceg").write_text(re.sub(pattern, replacement, text, count=1))
    changed = moved._replace(launches=[Launch.from_file(tmp_path / "kernel-1.traceg")])
    count, difference = comparison.differences(changed, expected)
    assert count == "1 launches instead of 6" and message in difference
