"""How one error, or one budget, is shared between leaving launches out and shortening them."""

import json
from pathlib import Path

import numpy as np
import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.workflows.planning import plan_table
from tests.cli.program import run
from tests.sampling.tables import table_of
from tests.traces.synthetic import streaming, write_workload

FEW_LONG = table_of(np.arange(4), 20_000 * 2 ** np.arange(4))
MANY_LONG = table_of(np.arange(300) % 3, 50_000 + 100 * np.arange(300))


def planned(table, method="gcl", shrink=True, **settings):
    return plan_table(table, Path(), method, SamplingSettings(**settings), shrink)


def test_shortening_gets_the_whole_target_where_every_launch_is_a_sample():
    plan = planned(FEW_LONG, target_error=2)
    assert plan.takes_every_launch
    assert plan.shrink_error == plan.expected_error == 2
    assert plan.outlook.cycles < plan.outlook.full_cycles / 5


def test_a_split_target_costs_less_than_whole_samples():
    split, whole = (planned(MANY_LONG, shrink=shrink, target_error=2) for shrink in (True, False))
    assert whole.shrink_error == 0 < split.shrink_error < 2
    assert split.target_error == 2 == pytest.approx(np.hypot(split.sampling_target, split.shrink_error))
    assert split.outlook.cycles < whole.outlook.cycles / 2


def test_short_launches_and_other_methods_stay_whole():
    assert planned(table_of(np.arange(90) % 3, 100), target_error=5).shrink_error == 0
    assert planned(FEW_LONG, "exact", target_error=5).shrink_error is None


def test_a_budget_too_small_for_whole_samples_is_kept_by_shortening():
    budget = 0.1 * FEW_LONG.prediction.cycles.sum()
    shortened, whole = (planned(FEW_LONG, shrink=shrink, max_cycles=budget) for shrink in (True, False))
    assert shortened.outlook.cycles <= budget
    assert shortened.expected_error < whole.expected_error / 2


def test_sample_keeps_to_a_budget_and_prints_what_to_expect(tmp_path):
    traces = write_workload(tmp_path / "traces", [streaming(trips=5 + launch) for launch in range(40)])
    printed = run("sample", traces, "-o", tmp_path / "plan", "--budget", "25%").stdout
    outlook = Plan.load(tmp_path / "plan").outlook
    assert 0.2 < outlook.cycles / outlook.full_cycles <= 0.25
    assert f"Expected cost: {100 * outlook.cycles / outlook.full_cycles:.3g}% of the full run" in printed
    assert json.loads((tmp_path / "plan/plan.json").read_text())["format_version"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "5"], "has no unit"),
        (["--budget", "5%", "--target-error", "2"], "only one of them"),
        (["--budget", "5%", "--method", "exact"], "cannot keep to a budget"),
    ],
)
def test_a_budget_that_cannot_apply_is_refused(tmp_path, options, message):
    traces = write_workload(tmp_path / "traces", [streaming()])
    assert message in run("sample", traces, "-o", tmp_path / "plan", *options, status=2).stderr
    assert not (tmp_path / "plan").exists()
