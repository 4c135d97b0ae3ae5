"""Cases that can be worked out by hand, on the Turing preset unless they say otherwise."""

from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.traces import Instruction
from tests.simulation.builtin.kernels import BARRIER, BASE, LINE, Step, compute, kernel, load, store

TURING = machine_for_gpu(PRESETS["turing"])
# One set of 16 lines in each of the 24 slices.
SMALL_L2 = replace(TURING, gpu=replace(TURING.gpu, l2_bytes=24 * 16 * LINE), l2=TURING.l2._replace(sets=1))
# From issue to a dependent issue, Accel-Sim takes this much more than the latency in its config.
PIPELINE = 5


def run(launch, model=None):
    return (model or TimingModel(TURING)).run(launch.header, [launch.records]).counters


def run_warp(steps, model=None):
    return run(kernel(lambda block, warp: steps), model)


def cycles_each(steps, machine=TURING):
    """What one more repetition of the steps costs a lone warp."""
    short, long = (run_warp(steps * count, TimingModel(machine))["cycles"] for count in (10, 110))
    return (long - short) / 100


@pytest.mark.parametrize(("opcode", "latency"), [("IMAD", 2), ("FFMA", 2), ("MUFU.RCP", 21), ("DFMA", 64)])
def test_a_dependent_chain_takes_the_latency_for_each_link(opcode, latency):
    assert cycles_each([compute(opcode, 1, 1)]) == latency + PIPELINE


@pytest.mark.parametrize(("preset", "interval"), [("turing", 2), ("ampere", 1), ("ada", 1)])
def test_independent_multiply_adds_run_at_the_units_rate(preset, interval):
    steps = [Step(Instruction(0x10, "FFMA", (), (1,)))] * 10
    assert cycles_each(steps, machine_for_gpu(PRESETS[preset])) == 10 * interval


@pytest.mark.parametrize(("greedy", "least", "most"), [(False, 0.9, 1.1), (True, 0, 0.2)])
def test_a_greedy_scheduler_lets_the_oldest_block_run_ahead(greedy, least, most):
    machine = replace(TURING, gpu=replace(TURING.gpu, sm_count=1), greedy=greedy, launch_latency=0)
    launch = kernel(lambda block, warp: [compute("FFMA", 1, 1)] * 400, 4, warps=8)
    course = TimingModel(machine).run(launch.header, [launch.records], keep_course=True).course
    oldest, *_, youngest = course[len(course) // 4].positions.sum(axis=1)
    assert least <= youngest / oldest <= most


def test_integer_and_float_units_work_side_by_side():
    steps = [compute(("FFMA", "IMAD")[register % 2], register, 1) for register in range(2, 12)]
    assert cycles_each(steps) == 10


def test_an_unknown_opcode_costs_what_an_integer_one_does():
    assert cycles_each([compute("NEWOP.X", 1, 1)]) == 2 + PIPELINE


def test_a_stream_from_dram_runs_at_its_bandwidth():
    def stream(loads):
        def program(block, warp):
            rounds = [(n * 120 + block) * 8 + warp for n in range(loads)]
            return [load(2 + n, BASE + 512 * at, stride=16, width=16) for n, at in enumerate(rounds)]

        return run(kernel(program, blocks=120, warps=8))

    short, long = stream(2), stream(6)
    extra_bytes = 4 * 120 * 8 * 512
    assert 32 * (long["dram_reads"] - short["dram_reads"]) == extra_bytes
    # 12 channels of 2 bytes, 4 transfers in each cycle of 3500.5 MHz: the RTX 2060's 336 GB/s.
    peak_bytes_per_cycle = 12 * 2 * 4 * 3500.5 / 1365
    bytes_per_cycle = extra_bytes / (long["cycles"] - short["cycles"])
    assert 0.93 < bytes_per_cycle / peak_bytes_per_cycle <= 1


@pytest.mark.parametrize(
    ("resources", "resident"),
    [({}, 8), ({"shared_bytes": 32 << 10}, 2), ({"registers": 128}, 4), ({"shared_bytes": 48 << 10}, 1)],
)
def test_an_occupancy_limit_runs_the_grid_in_waves(resources, resident):
    # 240 blocks on 30 SMs of 32 warps. A texture chain is all latency: 200 cycles a link.
    counters = run(kernel(lambda block, warp: [compute("TEX", 1, 1)] * 10, blocks=240, warps=4, **resources))
    assert counters["cycles"] == pytest.approx(8 / resident * 10 * (200 + PIPELINE), rel=0.02)
    assert counters["occupancy"] == pytest.approx(resident * 4 / 32, rel=0.02)


def test_a_block_too_large_for_an_sm_runs_alone_and_fills_it():
    counters = run(kernel(lambda block, warp: [compute("TEX", 1, 1)] * 10, blocks=60, warps=48))
    assert counters["cycles"] == pytest.approx(2 * 10 * (200 + PIPELINE), rel=0.05)
    assert 0.95 < counters["occupancy"] <= 1


def test_occupancy_leaves_out_sms_without_a_block():
    counters = run(kernel(lambda block, warp: [compute("TEX", 1, 1)] * 10, blocks=3, warps=4))
    assert counters["occupancy"] == pytest.approx(4 / 32, rel=0.01)


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (4, 4), (8, 8), (32, 32), (4096, 32)])
def test_a_warps_addresses_coalesce_into_sectors(stride, sectors):
    counters = run_warp([load(2, BASE, stride=stride)])
    assert counters["l1_accesses"] == counters["l2_misses"] == counters["dram_reads"] == sectors


def test_an_access_across_a_sector_boundary_touches_both():
    assert run_warp([load(2, BASE + 28, width=8, lanes=1)])["l1_accesses"] == 2


@pytest.mark.parametrize(("stride", "passes"), [(0, 1), (4, 1), (8, 2), (32, 8), (128, 32), (132, 1)])
def test_bank_conflicts_take_a_pass_for_each_word_in_the_fullest_bank(stride, passes):
    assert cycles_each([store(2, 0, stride=stride, opcode="STS")]) == passes


def test_each_memory_level_adds_its_latency():
    l1 = cycles_each([load(1, BASE, lanes=1)])
    l2 = cycles_each([load(1, BASE, lanes=1, opcode="LDG.E.STRONG.GPU")])
    shared = cycles_each([load(1, 0, lanes=1, opcode="LDS")])
    # Configured as 30, 32 and 194 cycles; the rest is pipeline and interconnect.
    assert (shared - 30, l1 - 32, l2 - 194) == pytest.approx((5, 5, 10), abs=4)


def test_l2_outlives_a_launch_and_l1_does_not():
    model = TimingModel(TURING)
    cold, warm = (run_warp([load(2, BASE), load(3, BASE, after=2)], model) for _ in range(2))
    assert [cold[name] for name in ("l1_accesses", "l1_misses", "l2_misses")] == [8, 4, 4]
    assert [warm[name] for name in ("l1_accesses", "l1_misses", "l2_misses")] == [8, 4, 0]
    assert warm["cycles"] < cold["cycles"] - 96


def test_a_partly_written_sector_is_fetched_when_read_and_a_whole_one_is_not():
    model = TimingModel(TURING)
    run_warp([store(2, BASE, lanes=8), store(2, BASE + LINE, lanes=7)], model)
    assert run_warp([load(2, BASE, lanes=1)], model)["dram_reads"] == 0
    assert run_warp([load(2, BASE + LINE, lanes=1)], model)["dram_reads"] == 1


def test_stores_beyond_the_l2s_capacity_are_written_back():
    counters = run_warp([store(2, BASE + line * LINE) for line in range(1000)], TimingModel(SMALL_L2))
    assert counters["dram_writes"] == 4 * (1000 - 24 * 16)


def test_scattered_write_backs_run_at_the_rate_at_which_dram_opens_rows():
    far = (24 * 1000 + 1) * LINE  # the next slice, and another row

    def scatter(stores):
        def program(block, warp):
            return [store(2, BASE + (stores * block + n) * 32 * far, stride=far) for n in range(stores)]

        return run(kernel(program, blocks=30), TimingModel(SMALL_L2))

    # Both leave the queues full, so the difference is the steady rate.
    short, long = scatter(20), scatter(40)
    # Each of 12 channels opens a row every 12 of its own cycles at best.
    rows_per_cycle = 12 / 12 * 3500.5 / 1365
    rate = (long["dram_writes"] - short["dram_writes"]) / (long["cycles"] - short["cycles"])
    assert rate == pytest.approx(rows_per_cycle, rel=0.1)


def test_a_stride_that_stays_in_one_slice_runs_at_that_slices_rate():
    def program(block, warp):
        return [load(2 + n, BASE, stride=24 * LINE, opcode="LDG.E.STRONG.GPU") for n in range(4)]

    model, launch = TimingModel(TURING), kernel(program, blocks=30, warps=2)
    run(launch, model)
    warm = run(launch, model)
    assert warm["l2_misses"] == 0
    assert warm["cycles"] == pytest.approx(30 * 2 * 4 * 32 + 194, rel=0.01)


@pytest.mark.parametrize(("stride_lines", "misses"), [(1, 256), (4, 512)])
def test_lines_that_share_an_l1_set_evict_one_another(stride_lines, misses):
    # The 64 KiB have 4 sets of 128 lines. Each load waits for the one before.
    sweep = [load(1, BASE + n * stride_lines * LINE, lanes=1) for n in range(256)]
    assert run_warp(sweep * 2)["l1_misses"] == misses


def test_dram_serves_an_open_row_before_older_requests_for_another():
    row = 12 << 15  # the same channel and bank

    def program(block, warp):
        return [
            load(2 + n, BASE + n % 2 * row + n // 2 % 4 * 32 + n // 8 * 12 * 256, lanes=1) for n in range(32)
        ]

    in_order = replace(TURING, dram_reorders=False)
    saved = run(kernel(program), TimingModel(in_order))["cycles"] - run(kernel(program))["cycles"]
    # In order, each of the 32 loads opens its row: 78 DRAM cycles, against 6 in an open one.
    assert saved == pytest.approx(30 * (78 - 6) * 1365 / 3500.5, rel=0.15)


def test_three_operands_in_one_register_bank_slow_a_full_rate_unit():
    def cycles(*sources):
        return cycles_each(
            [Step(Instruction(0x10, "FFMA", (), sources))] * 10, machine_for_gpu(PRESETS["ampere"])
        )

    # A scheduler's two banks each serve two reads a cycle.
    assert (cycles(1, 2), cycles(2, 4, 6)) == (10, 15)


def test_atomics_on_one_word_reach_l2_one_by_one_and_hold_the_warp():
    counters = run_warp([store(2, BASE, stride=0, opcode="RED.E.ADD")] * 2)
    assert (counters["l1_accesses"], counters["l2_accesses"]) == (0, 64)
    assert counters["cycles"] > 2 * 194


def test_local_memory_is_interleaved_by_lane_and_private_to_each_warp():
    counters = run(kernel(lambda block, warp: [load(2, 0xFFFC00, stride=0, opcode="LDL")], blocks=2, warps=2))
    assert counters["l1_accesses"] == counters["dram_reads"] == 4 * 4


def test_a_generic_load_goes_where_its_address_points():
    header = kernel(lambda block, warp: []).header
    assert run_warp([load(2, header.shared_base, opcode="LD.E")])["l1_accesses"] == 0
    assert run_warp([load(2, BASE, opcode="LD.E")])["l1_accesses"] == 4


def test_an_asynchronous_copy_holds_its_warp_only_when_its_group_is_awaited():
    def cycles(open_groups):
        copy = Step(Instruction(0x60, "LDGSTS.E", (), (1,), 4), [BASE])
        wait = Step(Instruction(0x80, "DEPBAR.LE", immediate=open_groups))
        work = [compute("TEX", 2, 2)] * 5
        return run_warp([copy, Step(Instruction(0x70, "LDGDEPBAR")), wait, *work])["cycles"]

    assert cycles(1) == pytest.approx(5 * (200 + PIPELINE), abs=15)
    assert cycles(0) > cycles(1) + 194 + 96


def test_a_barrier_makes_each_round_as_long_as_its_slowest_warp():
    def program(block, warp):
        slow, fast = [compute("TEX", 1, 1)] * 4 + [compute("IMAD", 2, 1), BARRIER], [BARRIER]
        return slow + fast if warp else fast + slow

    assert run(kernel(program, warps=2))["cycles"] == pytest.approx(8 * (200 + PIPELINE), rel=0.02)


def test_a_warp_that_exits_releases_those_at_a_barrier():
    counters = run(kernel(lambda block, warp: [BARRIER] * 3 if warp else [compute("TEX", 1, 1)] * 2, warps=2))
    assert (counters["warp_instructions"], counters["thread_instructions"]) == (7, 7 * 32)


def test_the_launch_latency_is_added_once():
    delayed = TimingModel(machine_for_gpu(PRESETS["turing"], launch_latency=5000))
    assert run_warp([], delayed)["cycles"] == run_warp([])["cycles"] + 5000


def test_batches_with_their_own_instruction_tables_run_like_one():
    def program(block, warp):
        return [compute(("DFMA", "IMAD")[block % 2], 1, 1), load(2, BASE + block * LINE)]

    whole = kernel(program, blocks=100, shared_bytes=48 << 10)
    batches = [
        replace(
            kernel(lambda _, warp, block=block: program(block, warp)).records, warp_block=np.array([block])
        )
        for block in range(100)
    ]
    assert TimingModel(TURING).run(whole.header, batches).counters == run(whole)


def test_records_whose_columns_disagree_are_refused():
    launch = kernel(lambda block, warp: [load(2, BASE)])
    broken = replace(launch.records, addresses=launch.records.addresses[:-1])
    with pytest.raises(ValueError, match="do not fit"):
        TimingModel(TURING).run(launch.header, [broken])
