"""The counts and rough cycles that sampling takes from a trace."""

import pytest

from gcl_sampler.encoder.demands import demands_of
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


def loading(address_of, count):
    """Independent loads, each of which takes one sector at `address_of(index)`."""
    return [
        Step(0x10 * index, "LDG.E", (f"R{4 + index % 8}",), ("R2",), addresses=(address_of(index),) * 32)
        for index in range(count)
    ]


def test_a_stride_of_four_lines_crowds_one_set_of_the_l1(tmp_path):
    def striding(lines):
        return kernel_of(lambda *_: [*loading(lambda index: GLOBAL_BASE + 128 * lines * index, 16), EXIT])

    demands = demands_of(analysed(tmp_path, [striding(1), striding(4)]).counts)
    assert demands["busiest_set"].tolist() == [1, 4]


def test_work_in_every_fourth_warp_lands_on_one_scheduler(tmp_path):
    def working(is_busy):
        return kernel_of(lambda _, warp, __: [*chain(400 * is_busy(warp)), EXIT], block=(512, 1, 1))

    kernels = [working(lambda warp: warp < 4), working(lambda warp: warp % 4 == 0)]
    demands = demands_of(analysed(tmp_path, kernels).counts)
    assert demands["busiest_scheduler"] == pytest.approx([1, 4], abs=0.05)


def test_a_slow_block_delays_the_launch_more_if_it_starts_last(tmp_path):
    def with_slow(slow):
        return kernel_of(lambda block, *_: [*chain(200 if block == slow else 20), EXIT], (4000, 1, 1))

    table = analysed(tmp_path, [with_slow(0), with_slow(3999)])
    assert table.facts["counters"]["slowest_block"].tolist() == [0, 3999]
    first, last = table.analytic_cycles()
    assert last > 1.3 * first


def test_lines_of_one_dram_row_open_it_once_only_if_they_are_read_together(tmp_path):
    def line_of_row(index):
        return GLOBAL_BASE + 24 * 128 * index

    together = kernel_of(
        lambda _, warp, __: [*loading(lambda _: line_of_row(warp), 1), EXIT], block=(256, 1, 1)
    )
    in_turn = kernel_of(lambda *_: [*loading(line_of_row, 8), EXIT])
    assert analysed(tmp_path, [together, in_turn]).facts["counters"]["rows_by_turn"].tolist() == [1, 8]
