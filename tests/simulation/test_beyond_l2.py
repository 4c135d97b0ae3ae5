"""Priming a program that streams through a small L2, so that every launch evicts dirty lines."""

from unittest.mock import patch

from gcl_sampler.plans import Plan
from gcl_sampler.simulation import runner
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.stand_in import PRIMER_CYCLES
from tests.simulation.workloads import cycles_of
from tests.traces import synthetic

# 24 KiB, behind one channel of DRAM.
SMALL_L2 = "-gpgpu_n_mem 1\n-gpgpu_cache:dl2 S:16:128:6,L:B:m:L:P,A:192:4,32:0,32\n"
LAUNCHES, SAMPLE = 12, 9


def choose(plan, launches):
    loaded = Plan.load(plan)
    samples = tuple(loaded.samples[0].model_copy(update={"launch": launch}) for launch in launches)
    loaded.model_copy(update={"samples": samples}).save(plan)


def planned(home, blocks, stride):
    """A plan whose one sample is a late launch. Each launch reads and writes 1 KiB for each of its blocks."""
    bases = (synthetic.GLOBAL_BASE + stride * launch for launch in range(LAUNCHES))
    program = [synthetic.streaming(blocks=blocks, threads=256, trips=1, base=base) for base in bases]
    sample(synthetic.write_workload(home / "traces", program), home / "plan", method="exact", jobs=1)
    choose(home / "plan", [SAMPLE])
    (home / "small.config").write_text(SMALL_L2)
    return home / "plan", home / "small.config"


def test_write_backs_that_the_primer_cannot_afford_are_added_by_the_model(stand_in, tmp_path):
    plan, small = planned(tmp_path, blocks=8, stride=1 << 13)
    stand_in.behave(cycles={SAMPLE: 1000})
    options = stand_in.options | {"configs": [stand_in.config, small]}
    record = simulate(plan, **options).baseline.provenance
    assert record.primer_cycles == {SAMPLE: PRIMER_CYCLES}
    assert record.cycles[SAMPLE] > 1000
    assert record.margins[SAMPLE]["cycles"] >= 0.1 * (record.cycles[SAMPLE] - 1000)


def test_neighbours_share_a_process_and_the_cache_knows_what_each_ran_after(stand_in, tmp_path):
    plan, small = planned(tmp_path, blocks=8, stride=1 << 13)
    options = stand_in.options | {"configs": [stand_in.config, small], "launch_latency": 5000}
    choose(plan, [4, 5, 9])
    record = simulate(plan, **options).baseline.provenance
    assert sorted(stand_in.processes) == [[4, 5], [9]]
    assert record.primer_cycles == {4: PRIMER_CYCLES, 9: PRIMER_CYCLES}
    assert min(record.cycles.values()) > 5000

    choose(plan, [5, 6, 9])
    stand_in.behave({6: "abort"})
    assert simulate(plan, **options).failures.keys() == {6}
    assert stand_in.processes[0] == [5, 6]
    assert {5, 9} < cycles_of(plan / "results.csv").keys()


def test_a_sample_at_the_edge_of_l2_gets_a_lead_in_that_accel_sim_does_not_run(stand_in, tmp_path):
    plan, small = planned(tmp_path, blocks=16, stride=0)
    with patch.object(runner, "_task", wraps=runner._task) as make_task:
        simulate(plan, **stand_in.options | {"configs": [stand_in.config, small]})
    assert make_task.call_args.args[0].lead_in[-2:] == (SAMPLE - 2, SAMPLE - 1)
    assert stand_in.processes == [[SAMPLE]]


def test_the_margin_covers_what_the_guessed_order_gets_wrong(fresh, tmp_path):
    plan, small = planned(tmp_path, blocks=16, stride=0)
    full = simulate(plan, configs=[small], full=True, jobs=1).baseline.provenance.cycles
    record = simulate(plan, configs=[small], jobs=1).baseline.provenance
    assert abs(record.cycles[SAMPLE] - full[SAMPLE]) <= record.margins[SAMPLE]["cycles"]
    assert record.margins[SAMPLE]["dram_reads"] > 0


def test_a_simulator_that_ignores_copies_gets_a_primer_that_loads_and_both_runs_count(plan, stand_in):
    stand_in.config.write_text(stand_in.config.read_text() + "-read_misses 99999\n")
    record = simulate(plan, **stand_in.options).baseline.provenance
    last = max(record.cycles)
    assert stand_in.simulated.count(last) == 2
    assert sum(record.primer_cycles.values()) > record.cycles[last]
    assert any("MemcpyHtoD does not fill" in note for note in estimate(plan).notes)
