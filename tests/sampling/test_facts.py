"""The counts and rough cycles that sampling takes from a trace."""

import pytest

from gcl_sampler.sampling.cost import predicted_counts
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from tests.traces.synthetic import GLOBAL_BASE, GROUPED, RAW, Step, kernel_of, streaming, write_workload

EXIT = Step(0xF00, "EXIT")
BARRIER = Step(0xE00, "BAR.SYNC")


def analysed(directory, kernels, form=GROUPED):
    return analyse(open_workload(write_workload(directory, kernels, form)))


def chain(length):
    return [Step(0x10, "FFMA", ("R1",), ("R1",))] * length


def test_first_launch_is_cold_and_its_repeat_warm(tmp_path):
    table = analysed(tmp_path, [streaming(blocks=2, threads=64, trips=2)] * 2)
    counts = predicted_counts(table)
    # 256 words are read, in sectors of 8.
    assert counts["dram_reads"].tolist() == [32, 0]
    assert counts["l2_accesses"].tolist() == [64, 64]
    cold, warm = table.prediction.cycles
    assert cold > warm


def test_warps_of_one_sm_share_its_l1(tmp_path):
    load = Step(0, "LDG.E", ("R1",), ("R2",), addresses=(GLOBAL_BASE,) * 32)
    counts = predicted_counts(
        analysed(tmp_path, [kernel_of(lambda *_: [load, EXIT], (45, 1, 1), (64, 1, 1))])
    )
    # The trace's GPU has 30 SMs.
    assert (counts["l1_accesses"], counts["l1_misses"], counts["dram_reads"]) == (90, 30, 1)


def test_atomics_on_one_word_go_one_after_another(tmp_path):
    def adding(stride):
        addresses = tuple(GLOBAL_BASE + stride * lane for lane in range(32))
        return kernel_of(lambda *_: [Step(0, "RED.E.ADD", (), ("R2",), addresses=addresses), EXIT], (5, 1, 1))

    counters = analysed(tmp_path, [adding(4), adding(0)]).facts["counters"]
    assert (
        counters["global_atomic_sectors"].tolist()
        == counters["busiest_line_writes"].tolist()
        == [5 * 4, 5 * 32]
    )


def test_warps_that_take_turns_at_a_barrier_add_up(tmp_path):
    def turns(between):
        def steps(_block, warp, _lanes):
            return [*chain(100 * (warp == 0)), between, *chain(100 * (warp == 1)), EXIT]

        return kernel_of(steps, block=(64, 1, 1))

    counters = analysed(tmp_path, [turns(Step(0xE00, "NOP")), turns(BARRIER)]).facts["counters"]
    together, in_turn = counters["slowest_block_cycles"]
    assert in_turn / together == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("blocks", [3, 1100])
def test_raw_and_grouped_forms_give_the_same_counts(tmp_path, blocks):
    kernel = kernel_of(
        lambda block, warp, _: [*chain((block + warp) % 3), BARRIER, EXIT], (blocks, 1, 1), (1024, 1, 1)
    )
    raw, grouped = (analysed(tmp_path / form.layout, [kernel], form) for form in (RAW, GROUPED))
    assert raw.facts["counters"] == grouped.facts["counters"]
    assert raw.facts["counters"]["blocks"] == blocks
