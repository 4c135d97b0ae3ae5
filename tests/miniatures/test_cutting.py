from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.miniatures import cutting
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.modelling import ModelledLaunch
from gcl_sampler.traces import Launch, read_launch, summarise
from tests.proxy import kernels
from tests.traces.synthetic import GLOBAL_BASE, GROUPED, Form, Step, kernel_of, streaming, write_kernel

TURING = machine_for_gpu(PRESETS["turing"])
TWO_SMS = replace(TURING, gpu=replace(TURING.gpu, sm_count=2))


def modelled(directory, kernel, form=GROUPED):
    return ModelledLaunch.run(IndexedTrace.read(write_kernel(directory, kernel, form)), TWO_SMS, None)


def blocks_of(path):
    """For each block, each warp's opcodes, masks and first addresses."""
    blocks = {}
    for records in read_launch(Launch.from_file(path))[1]:
        firsts = np.append(records.addresses, np.uint64(0))[records.address_offsets[:-1]].tolist()
        opcodes = [records.instructions[number].opcode for number in records.instruction]
        rows = list(zip(opcodes, records.mask.tolist(), firsts, strict=True))
        for block, (start, end) in zip(records.warp_block, pairwise(records.warp_offsets), strict=True):
            blocks.setdefault(block, []).append(rows[start:end])
    return list(blocks.values())


def windows_of(launch, directory, count=5):
    """The traces of consecutive windows that cover the launch."""
    course = launch.whole.course
    edges = [course[round(place)] for place in np.linspace(0, len(course) - 1, count + 1)]
    paths = [directory / f"kernel-window-{number}.traceg" for number in range(count)]
    for path, (start, end) in zip(paths, pairwise(edges), strict=True):
        launch.trace.write_window(start, end, path, {})
    return paths


def loads_of(path):
    rows = (row for block in blocks_of(path) for warp in block for row in warp)
    return Counter(address for opcode, _, address in rows if opcode == "LDG.E")


@pytest.mark.parametrize("shape", [{"blocks": 200, "trips": 2}, {"blocks": 3, "trips": 60}])
@pytest.mark.parametrize("chunk_bytes", [100, 1 << 20])
def test_consecutive_windows_hold_every_load_once(tmp_path, monkeypatch, shape, chunk_bytes):
    monkeypatch.setattr(cutting, "_CHUNK_BYTES", chunk_bytes)
    kernel = streaming(**shape)
    launch = modelled(tmp_path, kernel)
    assert launch.trace.warp_instructions == kernel.warp_instructions
    parts = [loads_of(path) for path in windows_of(launch, tmp_path)]
    assert sum(parts, Counter()) == loads_of(launch.trace.path)
    assert max(part.total() for part in parts) < 0.4 * loads_of(launch.trace.path).total()


@pytest.mark.parametrize("form", [GROUPED, Form(line_info=True), Form(version="6")])
def test_the_warps_of_a_block_keep_the_same_barriers_in_a_trace_that_simulators_take(tmp_path, form):
    for path in windows_of(
        modelled(tmp_path, kernels.nested(outer=6, inner=3, blocks=40), form), tmp_path, 9
    ):
        assert summarise(Launch.from_file(path)).simulable
        for block in blocks_of(path):
            assert len({sum(opcode == "BAR.SYNC" for opcode, _, _ in warp) for warp in block}) == 1


def test_every_lane_exits_once_even_if_it_left_before_the_window(tmp_path):
    def steps(block, warp, lanes):
        yield Step(0x00, "EXIT", mask=0xFF)
        for _ in range(300):
            yield Step(0x10, "FFMA", ("R1",), ("R1",), lanes & ~0xFF)
            yield Step(0x20, "EXIT", mask=0)
        yield Step(0x30, "EXIT", mask=lanes & ~0xFF)

    for path in windows_of(modelled(tmp_path, kernel_of(steps)), tmp_path):
        ((warp,),) = blocks_of(path)
        assert [mask for opcode, mask, _ in warp if opcode == "EXIT" and mask] == [0xFF, 0xFFFFFF00]
        assert len(warp) < 200


def test_no_wait_asks_for_more_groups_of_copies_than_the_window_has(tmp_path):
    def steps(block, warp, lanes):
        for _ in range(200):
            yield Step(0x00, "LDGDEPBAR", mask=lanes)
            yield Step(0x10, "DEPBAR.LE", mask=lanes, immediate=3)
            yield Step(0x20, "MUFU.RSQ", ("R1",), ("R1",), lanes)
        yield Step(0x30, "EXIT", mask=lanes)

    ((warp,),) = blocks_of(windows_of(modelled(tmp_path, kernel_of(steps)), tmp_path)[2])
    opcodes = [opcode for opcode, _, _ in warp]
    assert opcodes[: opcodes.index("DEPBAR.LE")].count("LDGDEPBAR") == 3


def test_a_window_starts_from_the_l2_of_its_moment(tmp_path):
    launch = modelled(tmp_path, streaming(blocks=1, threads=32, trips=100))
    middle = [each for each in launch.whole.course if each.packed_l2 is not None][20]
    lines, _, written = middle.l2().lines()
    trips = (int(middle.positions[0, 0]) - 2) // 4
    assert np.count_nonzero(written) == pytest.approx(trips, abs=1) and trips > 20
    assert sorted(lines[written == 0].tolist())[:trips] == [
        GLOBAL_BASE // 128 + trip for trip in range(trips)
    ]


def test_a_launch_of_two_phases_gets_a_window_in_each(tmp_path):
    def steps(block, warp, lanes):
        for trip in range(40):
            first = GLOBAL_BASE + (40 * (8 * block + warp) + trip) * 128
            yield Step(0x00, "LDG.E", ("R1",), ("R1",), lanes, tuple(range(first, first + 128, 4)))
        for _ in range(1500):
            yield Step(0x10, "FFMA", ("R1",), ("R1",), lanes)
        yield Step(0x20, "EXIT", mask=lanes)

    launch = modelled(tmp_path, kernel_of(steps, (2, 1, 1), (256, 1, 1)))
    early, late = launch.timeline.choose_windows(2, 1000)
    loading = next(each for each in launch.whole.course if each.counters["dram_reads"] == 16 * 40 * 4)
    assert early.end.counters["cycles"] <= loading.counters["cycles"] <= late.start.counters["cycles"]
    assert early.share == pytest.approx(loading.counters["cycles"] / launch.cycles, abs=0.05)
