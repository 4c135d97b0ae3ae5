"""The model against Accel-Sim's truth."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import Results
from gcl_sampler.simulation.builtin import open_builtin, run_workload
from gcl_sampler.simulation.builtin.accuracy import MEAN_ERROR_PERCENT, WORST_ERROR_PERCENT
from gcl_sampler.traces import open_workload

DATA = Path(__file__).resolve().parents[3] / "data"
VALIDATION_PROGRAMS = ("lu", "cg", "transformer")


def model_and_truth(traces, truth, gpu):
    model = Results.from_rows(dict(run_workload(open_workload(traces), open_builtin(PRESETS[gpu]).machine)))
    return model.counters, Results.load(truth).take(model.launches)


@pytest.mark.parametrize("gpu", ["turing", "ampere", "ada"])
def test_the_caveat_states_the_distance_that_the_validation_programs_show(gpu):
    runs = [
        model_and_truth(DATA / gpu / f"{name}.tar.xz", DATA / gpu / f"{name}.truth.csv", gpu)
        for name in VALIDATION_PROGRAMS
    ]
    errors = [100 * np.abs(model["cycles"] / truth["cycles"] - 1) for model, truth in runs]
    assert np.mean([each.mean() for each in errors]) == pytest.approx(MEAN_ERROR_PERCENT, abs=0.1)
    assert max(each.max() for each in errors) <= WORST_ERROR_PERCENT


def test_launches_that_load_the_memory_system_are_within_a_tenth_and_their_sum_within_3_percent():
    model, truth = model_and_truth(
        DATA / "turing/particles.tar.xz", DATA / "turing/particles.truth.csv", "turing"
    )
    loaded = truth["l2_accesses"] > 50_000
    assert loaded.sum() >= 3
    assert model["cycles"][loaded] == pytest.approx(truth["cycles"][loaded], rel=0.1)
    assert model["cycles"][loaded].sum() == pytest.approx(truth["cycles"][loaded].sum(), rel=0.03)


@pytest.mark.parametrize(("gpu", "config"), [("turing", "SM75_RTX2060"), ("ampere", "SM86_RTX3070")])
def test_a_trace_from_a_real_gpu_gives_nearly_accel_sims_counters(shared, gpu, config):
    traces, truth = shared / "traces/opacus-387.tar.xz", shared / f"truth/opacus-387.{config}.csv"
    model, truth = model_and_truth(traces, truth, gpu)
    assert np.abs(model["cycles"] / truth["cycles"] - 1).mean() < 0.03
    assert spearmanr(model["cycles"], truth["cycles"]).statistic > 0.95
    for name, values in truth.items():
        assert model[name].sum() == pytest.approx(values.sum(), rel=0.02), name
