"""What a primer holds, and that a primed sample runs as it did in the program."""

import json
import lzma
import subprocess
from unittest.mock import patch

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import Footprint, L2Model
from gcl_sampler.plans import Plan, Results
from gcl_sampler.simulation import priming
from gcl_sampler.simulation.accel_sim.adapter import CONFIG
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.simulation.primer import write_primer
from gcl_sampler.simulation.priming import interleaved, primers_for_one_process, primers_in_order
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Header, Launch, open_workload, summarise
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import cycles_of, kernels, real_binary, stand_in_cycles
from tests.traces import synthetic

LINES = 64
L2_BYTES = LINES * 128


def touching(lines, read=15, written=0, filled=None):
    lines = np.array(lines, np.uint64)
    bits = (
        np.full(len(lines), value, np.uint8)
        for value in (read, written, written if filled is None else filled)
    )
    return Footprint.from_lines(lines, *bits)


def rows(footprint):
    """Each line, with its read, written and filled sectors."""
    return list(zip(*(column.tolist() for column in (*footprint.lines(), footprint.filled())), strict=True))


def primer_after(*launches):
    return rows(dict(primers_in_order(enumerate(launches, 1), {len(launches)}, L2_BYTES))[len(launches)])


def test_the_first_launch_has_nothing_to_be_primed_with():
    assert primer_after(touching([1, 2])) == []


def test_a_primer_loads_only_the_sectors_that_are_both_resident_and_used():
    earlier, own = touching([1, 2, 3], read=0b0011), touching([2, 3, 4], read=0b0110)
    assert primer_after(earlier, own) == [(2, 0b0010, 0, 0), (3, 0b0010, 0, 0)]


def test_a_sector_written_in_part_is_written_in_part_again_and_a_whole_one_is_loaded():
    earlier = touching([1], read=0, written=0b0011, filled=0b0001)
    assert primer_after(earlier, touching([1])) == [(1, 0b0001, 0b0010, 0)]


def test_lines_long_evicted_are_not_primed():
    assert primer_after(touching([1]), touching(range(100, 100 + 2 * LINES)), touching([1])) == []


def test_a_line_near_eviction_is_followed_by_the_lines_that_may_push_it_out():
    later = range(100, 100 + LINES - 4)
    assert [row[0] for row in primer_after(touching([1]), touching(later), touching([1]))] == [1, *later]


def test_dirty_lines_that_the_sample_will_write_back_are_stored():
    primer = primer_after(touching(range(LINES), read=0, written=15), touching(range(100, 132)))
    assert primer == [(line, 0, 15, 15) for line in range(LINES)]


def test_lines_are_mixed_within_a_wave_of_blocks_but_the_last_l2s_worth_stays_last():
    mixed = rows(interleaved(touching(range(2560), read=1, written=2), waves=2.5, l2_bytes=320 * 128, seed=0))
    for start, end in ((0, 1024), (1024, 2048), (2048, 2240), (2240, 2560)):
        assert mixed[start:end] != sorted(mixed[start:end]) == [(line, 1, 2, 2) for line in range(start, end)]


def sweeping(count):
    """Launches that each read 8 lines and write 8 others, round a working set a quarter larger than L2."""
    starts = (16 * launch % 80 for launch in range(count))
    written = np.repeat(np.array([0, 15], np.uint8), 8)
    return [
        Footprint.from_lines(np.arange(at, at + 16, dtype=np.uint64), ~written & 15, written) for at in starts
    ]


def primers_of_list(program, samples):
    return dict(primers_for_one_process(lambda: enumerate(program, 1), samples, L2_BYTES))


def test_a_primer_is_made_only_when_it_is_asked_for():
    footprints = enumerate(sweeping(100), 1)
    assert next(primers_in_order(footprints, {10, 90}, L2_BYTES))[0] == 10
    assert next(footprints)[0] == 11


def test_bridges_leave_out_launches_that_touch_only_what_the_simulator_holds(monkeypatch):
    monkeypatch.setattr(priming, "FEW_PRIMER_LINES", 0)
    read, written = touching(range(8)), touching(range(8), written=15)
    program = [read, read, read, read, written, read, written, read, touching(range(8, 16)), read]
    primers = primers_of_list(program, {2, 4, 6, 8, 10})
    # The first read, the first write and the new lines are all that the samples do not leave behind.
    assert {launch: primer.line_count for launch, primer in primers.items()} == {
        2: 8,
        4: 0,
        6: 8,
        8: 0,
        10: 8,
    }


def test_dense_samples_in_one_list_are_primed_with_only_the_launches_between_them(monkeypatch):
    monkeypatch.setattr(priming, "FEW_PRIMER_LINES", 100)
    program, samples = sweeping(100), {launch for launch in range(1, 101) if launch % 3}
    primers = primers_of_list(program, samples)
    assert sum(primer.line_count for primer in primers.values()) == 33 * 16
    whole, reduced = L2Model(L2_BYTES), L2Model(L2_BYTES)
    for launch, footprint in enumerate(program, 1):
        if launch in samples:
            reduced.touch(primers[launch])
            assert rows(reduced.contents()) == rows(whole.contents())
            reduced.touch(footprint)
        whole.touch(footprint)


def test_the_history_is_searched_no_more_often_for_ten_times_the_samples(monkeypatch):
    monkeypatch.setattr(priming, "FEW_PRIMER_LINES", 10 * priming.CHOOSING_LINES)
    searches = []
    for count in (50, 500):
        with patch.object(priming, "choose_primer", wraps=priming.choose_primer) as choose:
            primers_of_list([touching([line]) for line in range(count)], set(range(1, count, 2)))
        searches.append(choose.call_count)
    assert searches == [11, 11]


@pytest.mark.parametrize("few_lines", [0, 1000])
def test_sparse_samples_in_one_list_keep_the_primers_that_they_have_alone(monkeypatch, few_lines):
    monkeypatch.setattr(priming, "FEW_PRIMER_LINES", few_lines)
    monkeypatch.setattr(priming, "CHOOSING_LINES", 1)
    program = [touching([launch % 10]) for launch in range(100)]
    primers = primers_of_list(program, {31, 62, 93})
    assert [rows(primer) for primer in primers.values()] == [[(line, 15, 0, 0)] for line in range(3)]


@pytest.mark.parametrize("line_count", [1, 9, 300])
def test_the_primers_kernel_touches_exactly_the_sectors_asked_for(tmp_path, line_count):
    random = np.random.default_rng(line_count)
    lines = (synthetic.GLOBAL_BASE >> 7) + np.sort(random.choice(9999, line_count, replace=False))
    read, written, filled = random.integers([[1], [0], [0]], 16, (3, line_count)).astype(np.uint8)
    wanted = Footprint.from_lines(lines.astype(np.uint64), read, written & ~read, written & ~read & filled)
    write_primer(tmp_path / "primer.traceg", wanted, Header("k", 1, (1, 1, 1), (32, 1, 1), binary_version=75))
    summary = summarise(Launch.from_file(tmp_path / "primer.traceg"))
    assert summary.simulable
    assert sorted(rows(summary.footprint)) == rows(wanted)


def test_primed_samples_take_the_cycles_that_they_took_in_the_program_and_cold_ones_do_not(
    plan, traces, fresh
):
    machine = open_builtin(PRESETS["turing"]).machine
    full = {number: counters["cycles"] for number, counters in run_workload(open_workload(traces), machine)}
    in_place = sum(one.weight * full[one.launch] for one in Plan.load(plan).samples)
    assert simulate(plan, jobs=1).baseline.cycles == pytest.approx(in_place, rel=0.01)
    assert simulate(plan, jobs=1, prime=False).baseline.cycles > 1.1 * in_place
    assert "not primed" in estimate(plan).notes[-1]


def run_by_hand(binary, config, kernel_list, log):
    with log.open("w") as output:
        command = [binary, "-trace", kernel_list, "-config", config]
        subprocess.run(command, stdout=output, cwd=log.parent, check=True)
    return log


def test_the_reduced_list_has_primers_and_estimate_reads_its_log(plan, traces, stand_in, tmp_path):
    launches = Plan.load(plan).launches
    listed = [
        f"kernels/kernel-{kind}-{launch}.traceg" for launch in launches for kind in ("primer", "sample")
    ]
    assert (plan / "kernelslist.g").read_text().split() == [
        name for name in listed if "primer-1." not in name
    ]
    log = run_by_hand(stand_in.binary, stand_in.config, plan / "kernelslist.g", tmp_path / "run.log")
    assert estimate(plan, log)["cycles"].estimate == sum(map(stand_in_cycles, traces.glob("kernel-*")))


def test_a_plan_written_among_the_traces_leaves_their_list_alone(tmp_path):
    traces = synthetic.write_workload(tmp_path, kernels(2))
    before = (traces / "kernelslist.g").read_text()
    sample(traces, traces, method="exact")
    assert (traces / "kernelslist.g").read_text() == before


def test_the_real_accel_sim_agrees_with_its_own_full_run(plan, traces, tmp_path):
    binary = real_binary("GCL_SAMPLER_ACCEL_SIM")
    primed = simulate(plan, binary=binary, launch_latency=0, jobs=1).baseline.cycles
    config = next(plan.glob(f"logs/*/{CONFIG}"))
    for kernel_list in (traces / "kernelslist.g", plan / "kernelslist.g"):
        log = run_by_hand(binary, config, kernel_list, tmp_path / "run.log")
        assert primed == pytest.approx(estimate(plan, log)["cycles"].estimate, rel=0.02)


def write_second_pass(directory, plan, traces, history_bytes):
    """As the tracer leaves it, for a program that had read all its memory before each sample."""
    directory.mkdir()
    for launch in plan.launches:
        text = (traces / f"kernel-{launch}.traceg").read_bytes()
        (directory / f"kernel-{launch}.traceg.xz").write_bytes(lzma.compress(text, preset=0))
        run = np.array([synthetic.GLOBAL_BASE >> 7, 100, 15], "<u8").tobytes()
        (directory / f"kernel-{launch}.touched.xz").write_bytes(
            lzma.compress(b"gcl-touched 1 1\n" + run, preset=0)
        )
    manifest = {
        "traces_digest": plan.traces_digest,
        "history_bytes": history_bytes,
        "launches": plan.launches,
    }
    (directory / "second-pass.json").write_text(json.dumps({"format_version": 1, **manifest}))
    return directory


def test_a_second_pass_is_primed_from_its_recorded_history(plan, traces, fresh, tmp_path):
    second = write_second_pass(tmp_path / "second", Plan.load(plan), traces, 8 << 20)
    simulate(plan, traces=second, jobs=1)
    assert list(cycles_of(plan / "results.csv")) == Plan.load(plan).launches
    assert not Results.load(plan / "results.csv").counters["dram_reads"].any()
    with pytest.raises(InputError, match="recorded for a smaller L2 than this GPU's 24 MiB"):
        simulate(plan, traces=second, gpu="ada")
