"""Samples that are added to decide a change, or to use up a budget."""

import pytest

import gcl_sampler
from gcl_sampler.plans import Plan
from tests.cli.program import refusal, run
from tests.traces import synthetic

STUDY = """
workloads: {varied: VARIED}
designs: {stock: turing, slow: slow.config}
milestones: false
jobs: 1
"""


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """240 launches of two kernels, at 60 sizes each."""
    launches = [
        synthetic.streaming(blocks=1 + size % 3, trips=2 + size // 3, work=work, name=name)
        for size in range(60)
        for name, work in (("plain", ("FFMA",)), ("special", ("MUFU.RCP",) * 3))
    ]
    return synthetic.write_workload(tmp_path_factory.mktemp("varied") / "traces", launches * 2)


@pytest.fixture
def study_file(write, home, varied):
    (home / "slow.config").write_text("-gpgpu_l1_latency 48\n")
    return write(STUDY.replace("VARIED", str(varied)))


def test_a_share_is_kept_to_and_a_rerun_simulates_nothing(study_file, home):
    output = run("study", study_file, "-o", home / "out", "--budget", "10%", "--json")
    assert 0.075 <= output.json["cost"]["share"] <= 0.125
    assert 0 <= output.stderr.index("Expected cost: ") < output.stderr.index("Simulations: ")
    again = gcl_sampler.study(study_file, home / "out", budget="10%")
    assert (again.cost.simulated_jobs, again.cost.share) == (0, output.json["cost"]["share"])


def test_a_larger_budget_gives_run_a_narrower_interval(varied, home):
    small, large = (
        run("run", varied, "-o", home / share, "--budget", share, "-j", 1, "--json").json
        for share in ("4%", "12%")
    )
    assert [1 / one["speedup"] for one in (small, large)] == pytest.approx([0.04, 0.12], rel=0.25)
    assert large["cycles"]["high"] - large["cycles"]["low"] < small["cycles"]["high"] - small["cycles"]["low"]


def test_cpu_time_that_pays_for_the_full_run_buys_exact_results(write, home):
    text = "workloads: traces/two\ndesigns: [turing, half.config]\nbudget: 1h"
    result = gcl_sampler.study(write(text), home / "out", jobs=1)
    cycles = result["two", "half.config"].metrics["cycles"]
    assert (result.cost.share, cycles.low, cycles.ratio_low) == (1, cycles.high, cycles.ratio_high)


@pytest.mark.parametrize("option", [["--full"], ["--method", "pka"]])
def test_what_cannot_keep_to_a_budget_is_refused(study_file, home, option):
    assert "budget" in refusal("study", study_file, "-o", home / "out", "--budget", "5%", *option)


def test_an_undecided_sweep_gets_more_samples_once_and_a_decided_one_none(varied, home, stand_in):
    first = gcl_sampler.sample(varied, home / "plan", target_error=5, jobs=1)
    sweeps = {"half": [home / "half.config"]}
    decided = gcl_sampler.simulate(home / "plan", sweeps=sweeps, **stand_in.options)
    assert decided.plan.launches == first.launches and decided.sweeps["half"].paired.low > 1

    # A higher clock all but makes up for half the SMs, so the change in time lies just inside its interval.
    cycles = decided.sweeps["half"].paired
    clock = round(1000 * cycles.ratio / (1 + 0.85 * cycles.log_margin))
    (home / "half.config").write_text(f"-gpgpu_n_clusters 15\n-gpgpu_clock_domains {clock}:1000:1000:3000\n")
    grown = gcl_sampler.simulate(home / "plan", sweeps=sweeps, **stand_in.options)
    assert set(grown.plan.launches) > set(first.launches)
    assert grown.plan.outlook.cycles <= 3.3 * first.outlook.cycles
    assert grown.sweeps["half"].paired.log_margin < decided.sweeps["half"].paired.log_margin
    assert gcl_sampler.simulate(home / "plan", sweeps=sweeps, **stand_in.options).simulated == 0
    assert Plan.load(home / "plan") == grown.plan
