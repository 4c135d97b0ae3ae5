import random
import sqlite3
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.simulation.builtin.daisen import export_daisen
from gcl_sampler.simulation.builtin.milestones import Milestones, Reason, TaskKind
from gcl_sampler.simulation.builtin.model import MILESTONES_PER_WARP, RECORDED_WARPS, TimingModel
from gcl_sampler.support.errors import InputError
from tests.simulation.builtin import kernels
from tests.simulation.builtin.kernels import BARRIER, BASE, compute, kernel, load, store


def turing(launch_latency=0):
    return TimingModel(machine_for_gpu(PRESETS["turing"], launch_latency))


def record(launch, model=None) -> Milestones:
    return (model or turing()).run(launch.header, [launch.records], milestones=True).milestones


def random_kernel(seed):
    draw = random.Random(seed)

    def step():
        register, other, address = draw.randrange(6), draw.randrange(6), BASE + 64 * draw.randrange(200)
        return draw.choice(
            [
                compute(
                    draw.choice(["IMAD", "FFMA", "DFMA", "MUFU.EX2", "BRA", "MEMBAR.SC"]), register, other
                ),
                load(register, address, after=other, stride=draw.choice([0, 4, 128])),
                load(register, 0, stride=draw.choice([4, 64]), opcode="LDS"),
                store(register, address, opcode=draw.choice(["STG.E", "RED.E.ADD"])),
                BARRIER,
            ]
        )

    def program(block, warp):
        return [step() for _ in range(draw.randrange(12))]

    return kernel(program, draw.randint(1, 70), draw.randint(1, 5), shared_bytes=draw.choice([0, 40_000]))


@pytest.mark.parametrize("preset", ["turing", "ampere", "ada"])
@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (kernels.latency_bound, Reason.DRAM),
        (kernels.barrier_bound, Reason.BARRIER),
        (kernels.compute_bound, Reason.BUSY_UNIT),
    ],
)
def test_a_kernel_built_to_wait_for_one_thing_gets_that_reason_first(build, reason, preset):
    milestones = record(build(), TimingModel(machine_for_gpu(PRESETS[preset])))
    (first, cycles), *others = milestones.blocking_reasons()
    assert first is reason
    assert cycles > 3 * sum(cycles for _, cycles in others)


@pytest.mark.parametrize("seed", range(12))
def test_milestones_tile_every_task_and_children_lie_within_their_parents(seed):
    model = turing(launch_latency=100 * (seed % 2))
    record(kernels.latency_bound(loads=2), model)  # times must count from the launch's own start
    milestones = record(random_kernel(seed), model)
    durations = milestones.durations()
    assert durations.min() > 0
    assert milestones.task_start[0] == 0
    for task, parent in enumerate(milestones.task_parent):
        start, end = milestones.task_start[task], milestones.task_end[task]
        assert durations[milestones.of_task(task)].sum() == end - start
        if parent >= 0:
            assert milestones.task_start[parent] <= start < end <= milestones.task_end[parent]
        if milestones.task_kind[task] == TaskKind.BLOCK:
            assert end == milestones.task_end[milestones.task_parent == task].max()
    assert milestones.timeline.sum(axis=0).tolist() == milestones.totals.sum(axis=0).tolist()
    assert len(milestones.timeline) == -(-milestones.cycles // milestones.bin_cycles)


@pytest.mark.parametrize("seed", range(4))
def test_recording_changes_no_counter_and_every_instruction_is_one_cycle_of_work(seed):
    launch = random_kernel(seed)
    recorded = turing().run(launch.header, [launch.records], milestones=True)
    assert recorded.counters == turing().run(launch.header, [launch.records]).counters
    assert recorded.counters["cycles"] == recorded.milestones.cycles
    assert (
        recorded.milestones.totals[:, Reason.WORK].tolist()
        == np.bincount(launch.records.instruction).tolist()
    )


def test_a_wait_names_the_instruction_that_waited_and_the_one_it_waited_for():
    steps = [load(2, BASE), compute("FADD", 3, 2), load(4, BASE, after=3), compute("MUFU.RCP", 5, 4)]
    milestones = record(kernel(lambda block, warp: steps))
    warp = milestones.of_task(2)
    waits = [
        (Reason(reason), milestones.opcodes[waiting], milestones.opcodes[cause])
        for reason, waiting, cause in zip(
            milestones.reason[warp], milestones.instruction[warp], milestones.cause[warp], strict=True
        )
        if reason != Reason.WORK
    ]
    assert waits == [
        (Reason.DRAM, "FADD", "LDG.E"),
        (Reason.OPERAND, "LDG.E", "FADD"),
        (Reason.L1, "MUFU.RCP", "LDG.E"),
        (Reason.OPERAND, "EXIT", "MUFU.RCP"),
    ]


def test_bank_conflicts_show_as_a_busy_memory_unit():
    conflicts = [load(register, 0, stride=128, opcode="LDS") for register in range(2, 10)]
    milestones = record(kernel(lambda block, warp: conflicts, warps=8))
    assert milestones.blocking_reasons()[0][0] is Reason.BUSY_MEMORY_UNIT


def test_a_block_of_the_second_wave_first_waits_for_a_free_slot():
    milestones = record(kernel(lambda block, warp: [compute("TEX", 1, 1)], blocks=31, shared_bytes=48 << 10))
    first, *_, last = np.flatnonzero(milestones.task_kind == TaskKind.BLOCK)
    assert milestones.reason[milestones.of_task(first)].tolist() == [Reason.SUBTASK]
    assert milestones.reason[milestones.of_task(last)].tolist() == [Reason.NO_FREE_SLOT, Reason.SUBTASK]
    assert milestones.time[milestones.of_task(last)][0] == milestones.task_end[first]
    assert milestones.slot_wait_cycles == milestones.task_end[first]


def test_a_large_launch_keeps_a_bounded_record_and_whole_totals():
    milestones = record(kernel(lambda block, warp: [compute("IMAD", 1, 1)] * 300, blocks=200, warps=2))
    assert np.count_nonzero(milestones.task_kind == TaskKind.WARP) == RECORDED_WARPS
    assert milestones.task_index[milestones.task_kind == TaskKind.BLOCK].max() > 180
    warp = milestones.of_task(2)
    assert warp.stop - warp.start == MILESTONES_PER_WARP
    assert milestones.reason[warp][-1] == Reason.NOT_RECORDED
    assert milestones.time[warp][-1] > 300 * 7
    assert milestones.totals[:, Reason.WORK].sum() == 200 * 2 * 301
    assert milestones.totals[:, Reason.NOT_RECORDED].sum() == 0


def test_a_launch_of_few_warps_is_recorded_to_its_end():
    milestones = record(kernel(lambda block, warp: [compute("FFMA", 2, 2)] * 2000, warps=2))
    assert np.count_nonzero(milestones.reason == Reason.WORK) == 2 * 2001


def test_a_saved_file_loads_as_it_was(tmp_path):
    saved = record(kernels.latency_bound())
    saved.save(tmp_path / "m.npz")
    loaded = Milestones.load(tmp_path / "m.npz")
    assert (loaded.name, loaded.clock_mhz, loaded.block_count) == ("pointer_chase", 1365, 4)
    for field in fields(Milestones):
        np.testing.assert_array_equal(getattr(loaded, field.name), getattr(saved, field.name))


def test_a_stored_file_of_version_1_still_loads():
    # One warp: LDG.E from DRAM, an FADD that needs it, and EXIT.
    milestones = Milestones.load(Path(__file__).with_name("milestones-v1.npz"))
    assert milestones.opcodes.tolist() == ["LDG.E", "FADD", "EXIT"]
    assert milestones.task_kind.tolist() == [TaskKind.LAUNCH, TaskKind.BLOCK, TaskKind.WARP]
    assert [reason for reason, _ in milestones.blocking_reasons()] == [Reason.DRAM, Reason.OPERAND]
    assert milestones.durations()[milestones.of_task(0)].tolist() == [milestones.cycles]


@pytest.mark.parametrize("column", ["reason", "cause", "task_parent", "task_offsets", "task_kind"])
def test_a_file_whose_columns_point_at_nothing_is_refused(tmp_path, column):
    whole = record(kernels.latency_bound(loads=2))
    replace(whole, **{column: getattr(whole, column) + 100}).save(tmp_path / "m.npz")
    with pytest.raises(InputError, match="do not fit together"):
        Milestones.load(tmp_path / "m.npz")


def test_newer_damaged_and_pickled_files_are_refused(tmp_path):
    path = tmp_path / "m.npz"
    np.savez(path, format_version=2)
    with pytest.raises(InputError, match="format version 2"):
        Milestones.load(path)
    np.savez(path, format_version=1, launch=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="allow_pickle=False"):
        Milestones.load(path)
    record(kernels.latency_bound()).save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a readable milestone file"):
        Milestones.load(path)


def test_the_daisen_export_lays_launches_end_to_end_and_tiles_every_task(tmp_path):
    name = "k'); DROP TABLE trace; --"
    launches = [
        record(kernels.latency_bound()),
        record(kernel(lambda block, warp: [BARRIER], warps=2, name=name)),
    ]
    export_daisen(launches, tmp_path / "daisen.sqlite3")
    with closing(sqlite3.connect(tmp_path / "daisen.sqlite3")) as database:

        def rows(query):
            return database.execute(query).fetchall()

        first, second = rows("SELECT What, StartTime, EndTime FROM trace WHERE ParentID = 0 ORDER BY ID")
        assert first[1:] == (0, round(launches[0].cycles / 1365e6 * 1e12))
        assert second[:2] == (f"launch 1: {name}", first[2])
        assert rows("SELECT min(ID), count(*) FROM trace") == [(1, (1 + 4 + 8) + (1 + 1 + 2))]
        assert rows(
            "SELECT count(*) FROM trace JOIN location ON location.ID = Location"
            " WHERE EndTime = (SELECT max(Time) FROM milestone WHERE TaskID = trace.ID)"
            " AND StartTime < (SELECT min(Time) FROM milestone WHERE TaskID = trace.ID)"
        ) == [(17,)]
        assert ("data", "DRAM at IMAD (0x0010) for LDG.E (0x0020)") in rows(
            "SELECT Kind, What FROM milestone"
        )
        assert "approximation" in rows("SELECT Text FROM notice")[0][0]
