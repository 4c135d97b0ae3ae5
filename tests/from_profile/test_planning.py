import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gcl_sampler
from gcl_sampler.plans import Plan, Results, estimate
from gcl_sampler.plans.tracer_settings import MAX_RANGE_LENGTH, tracer_settings
from gcl_sampler.profiles import read_profile
from gcl_sampler.sampling.profiled_strata import LEVEL_SPREADS, Lineup
from tests.cli.program import refusal, run
from tests.from_profile.stock import PROGRAM, SCALE, SUM, listed_ids, nanoseconds, sourced, write_profile
from tests.profiles.examples import EXAMPLES, write_example
from tests.report.pages import page_data

CAVEAT = "knows only the GPU that was measured"


def truth_of(cycles):
    return Results(np.arange(1, len(cycles) + 1), {"cycles": np.asarray(cycles, float)})


def named_ids(plan):
    return listed_ids(sourced((plan / "tracer.env").read_text())["DYNAMIC_KERNEL_RANGE"])


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_format_of_single_launches_gives_a_plan_and_a_summary_is_refused(tmp_path, example):
    write_example(example, profile := tmp_path / "profile")
    if read_profile(profile, allow_summary=True).calls is not None:
        assert "is a summary by kernel" in refusal("sample", profile, "-o", tmp_path / "plan")
        return
    plan = gcl_sampler.sample(profile, tmp_path / "plan")
    assert plan.launch_count == 2
    assert Plan.load(tmp_path / "plan") == plan
    assert named_ids(tmp_path / "plan") == plan.launches


def test_terminal_json_and_report_say_what_the_plan_knows(tmp_path):
    profile, plan = write_profile(tmp_path / "run.csv", PROGRAM), tmp_path / "plan"
    assert CAVEAT in run("sample", profile, "-o", plan).stdout
    assert CAVEAT in run("sample", profile, "-o", plan, "--json").json["notes"][0]
    assert json.loads((plan / "plan.json").read_text())["format_version"] == 2
    run("report", plan)
    assert CAVEAT in " ".join(page_data(plan / "report.html")["caveats"])

    cycles = [3 * nanoseconds(kernel) for kernel in PROGRAM]
    Results.from_rows({n: {"cycles": c, "l2_misses": 1} for n, c in enumerate(cycles, 1)}).save(
        truth := tmp_path / "truth.csv"
    )
    found = run("estimate", plan, "--results", truth, "--json").json
    assert found["cycles"]["low"] < found["cycles"]["estimate"] == pytest.approx(sum(cycles))
    assert found["l2_misses"] == {"estimate": pytest.approx(120), "low": None, "high": None}
    assert CAVEAT in found["notes"][0]
    run("report", plan, "--results", truth, "--truth", truth)
    assert CAVEAT in " ".join(page_data(plan / "report.html")["caveats"])
    assert gcl_sampler.estimate(plan, profile)["time_ns"].estimate == pytest.approx(sum(cycles) / 3)


def test_a_full_runs_log_is_checked_against_the_profiles_demangled_names(tmp_path):
    log = Path(__file__).parents[1] / "faults/inputs/log-other-program/other.log"
    (table := tmp_path / "launches.csv").write_text(
        "launch,name,cycles\n1,fill(float *),7\n2,blend(float *),5\n"
    )
    gcl_sampler.sample(table, plan := tmp_path / "plan")
    assert gcl_sampler.estimate(plan, log)["cycles"].estimate == 120_000
    table.write_text(table.read_text().replace("blend", "copy"))
    gcl_sampler.sample(table, plan)
    assert "ran other kernels" in refusal("estimate", plan, "--results", log)


def test_interval_holds_despite_noise_a_slow_first_launch_and_another_gpu(tmp_path):
    random = np.random.default_rng(0)
    kernels = [replace(SCALE, name=f"kernel{kind}") for kind in range(12)] * 60
    work = np.tile(random.lognormal(9, 1, 12), 60) * np.where(random.random(720) < 0.2, 4, 1)
    times = work * random.lognormal(0, 0.03, 720)
    times[:12] *= 30
    cycles = work * np.tile(random.lognormal(0, 0.25, 12), 60) * random.lognormal(0, 0.02, 720)
    profile = write_profile(tmp_path / "run.csv", kernels, times.round().astype(int))
    plans = [gcl_sampler.sample(profile, seed=seed) for seed in range(20)]
    found = [estimate(plan, truth_of(cycles))["cycles"] for plan in plans]
    assert sum(one.low <= cycles.sum() <= one.high for one in found) >= 18
    assert abs(np.mean([one.estimate for one in found]) / cycles.sum() - 1) < 0.006
    assert len(plans[0].samples) < 72


def test_every_launch_can_be_drawn():
    sizes, alike = np.linspace(100, 103, 12), np.zeros(12, np.int64)
    lineup = Lineup(sizes, [alike] * 4, alike > 0)
    starts, ends = np.array([0, 4, 8]), np.array([4, 8, 12])
    draws = [lineup.draw(starts, ends, np.random.default_rng(seed)) for seed in range(200)]
    assert set(np.concatenate(draws)) == set(range(12))


def test_expected_variance_of_two_functions_is_that_worked_out_by_hand():
    # Two launches of one size: the estimate misses by half of the difference in their log ratios.
    apart = np.arange(2)
    lineup = Lineup(np.array([5.0, 5.0]), [apart] * 4, apart < 0)
    each = sum(spread**2 for spread in LEVEL_SPREADS) + 0.1**2
    assert lineup.variances(np.array([0]), np.array([2])) == pytest.approx(2 * each / 4)


def test_counters_part_launches_of_equal_time(tmp_path):
    def clusters(*columns):
        rows = "".join(f"{n},k,1000{f',{10 + 990 * (n % 2)}' * len(columns)}\n" for n in range(1, 401))
        (table := tmp_path / "launches.csv").write_text(
            ",".join(["launch,name,cycles", *columns]) + "\n" + rows
        )
        found = gcl_sampler.sample(table).clusters
        return set(found[::2]) & set(found[1::2])

    assert clusters()
    assert not clusters("warp_instructions")


def test_a_kernel_that_was_never_measured_is_sampled(tmp_path):
    profile = write_profile(tmp_path / "run.csv", [SCALE] * 99 + [SUM], [900] * 98 + [0, 0])
    plan = gcl_sampler.sample(profile)
    assert plan.samples[-1].launch == 100
    assert sum(sample.weight for sample in plan.samples) == pytest.approx(100)
    assert "2 of 100 launches were not measured" in plan.notes[1]


def test_ids_count_per_context_and_for_old_tracers_through_all(tmp_path):
    write_example("nsys-sqlite", profile := tmp_path / "run.sqlite")
    with closing(sqlite3.connect(profile)) as database, database:
        database.execute("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD COLUMN contextId")
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET contextId = rowid")
    gcl_sampler.sample(profile, tmp_path / "plan", target_error=0.01)
    assert named_ids(tmp_path / "plan") == [1]
    assert "_START=1 DYNAMIC_KERNEL_LIMIT_END=2 " in (tmp_path / "plan/tracer-old.env").read_text()


def test_lead_in_names_earlier_launches_and_changes_no_sample(tmp_path):
    profile, plan = write_profile(tmp_path / "run.csv", PROGRAM), tmp_path / "plan"
    samples = gcl_sampler.sample(profile, plan).launches
    run("sample", profile, "-o", plan, "--lead-in", 2)
    assert Plan.load(plan).launches == samples
    assert set(named_ids(plan)) == {launch - back for launch in samples for back in range(3)} - {0, -1}


def test_a_list_too_long_for_a_variable_is_widened_until_it_fits(tmp_path):
    plan = gcl_sampler.sample(write_profile(tmp_path / "run.csv", PROGRAM))
    ids = [3 * place + place // 50 for place in range(1, 30_000)]
    samples = tuple(plan.samples[0].model_copy(update={"kernel_id": one}) for one in ids)
    text = tracer_settings(plan.model_copy(update={"samples": samples}))["tracer.env"]
    ranges = text.splitlines()[-1].split('"')[1]
    assert len(ranges) <= MAX_RANGE_LENGTH
    assert set(ids) <= set(listed_ids(ranges))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("launch,name,cycles\n1,a,5\n3,b,6\n", ":3: has launch 3 where launch 2 should be"),
        ("launch,name,cycles\n1,a,0\n", "has no times, cycles or instruction counts"),
        ("launch,name,cycles\n1,a,-4\n", ":2: cycles is negative"),
        ("launch,name,cycles\n", "holds no kernel launches"),
    ],
)
def test_a_table_that_cannot_be_planned_from_is_refused(tmp_path, text, message):
    (table := tmp_path / "launches.csv").write_text(text)
    assert message in refusal("sample", table, "-o", tmp_path / "plan")


def test_commands_that_need_traces_say_so(tmp_path):
    profile, plan = write_profile(tmp_path / "run.csv", PROGRAM), tmp_path / "plan"
    assert "the method pka samples traces" in refusal("sample", profile, "-o", plan, "--method", "pka")
    assert "only traces can be simulated" in refusal("run", profile, "-o", plan)
    run("sample", profile, "-o", plan)
    assert "give --traces DIR" in refusal("simulate", plan)


@pytest.mark.parametrize("name", ["nsys-assignment-a", "nsys-assignment-b"])
def test_a_real_profile_needs_at_most_one_launch_in_a_hundred(shared, tmp_path, name):
    plan = gcl_sampler.sample(shared / f"profiles/{name}.sqlite", tmp_path)
    assert len(plan.samples) <= plan.launch_count / 100
    assert named_ids(tmp_path) == plan.launches
