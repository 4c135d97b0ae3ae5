"""The released encoder and the default method against Accel-Sim's truth."""

from pathlib import Path
from statistics import fmean, geometric_mean

import pytest

import gcl_sampler
from gcl_sampler.plans import Results
from gcl_sampler.sampling import SamplingSettings, make_plans, mean_score, score
from gcl_sampler.support.defaults import TARGET_ERROR_PERCENT
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.carry import carry

DATA = Path(__file__).parents[2] / "data"
# The encoder was trained on none of the first three.
PROGRAMS = ("cg", "fft", "kmeans", "matmul", "tensor_mlp")


@pytest.fixture(scope="module")
def scores():
    """Each program's Turing plans, at home and carried to Ampere."""
    found = {"turing": [], "ampere": []}
    for program in PROGRAMS:
        traces = {generation: DATA / generation / f"{program}.tar.xz" for generation in found}
        home, away = (analyse(open_workload(path)) for path in traces.values())
        plans = list(make_plans(home, traces["turing"], "gcl", SamplingSettings(), range(20)))
        carried = [carry(plan, home, away, traces["ampere"]) for plan in plans]
        for generation, own in zip(found, (plans, carried), strict=True):
            truth = Results.load(DATA / generation / f"{program}.truth.csv")
            found[generation].append(mean_score([score(plan, truth) for plan in own]))
    return found


# The limits on the error are release 0.1.0's figures for these programs.
@pytest.mark.parametrize(("generation", "error"), [("turing", 0.53), ("ampere", 0.70)])
def test_the_corpus_is_estimated_closely_from_a_small_part(scores, generation, error):
    own = scores[generation]
    assert fmean(one.error_percent for one in own) < error
    assert fmean(one.metric_errors["ipc"] for one in own) < error
    assert fmean(one.metric_errors[f"{cache}_hit_rate"] for one in own for cache in ("l1", "l2")) < 0.4
    assert geometric_mean(one.speedup for one in own) > 18


# Carrying widens the intervals of these programs more than those of the corpus as a whole.
@pytest.mark.parametrize(("generation", "widest"), [("turing", 1.5), ("ampere", 1.8)])
def test_intervals_hold_and_are_near_the_target(scores, generation, widest):
    own = scores[generation]
    assert fmean(one.coverage for one in own) >= 0.93
    for metric in ("ipc", "l1_hit_rate", "l2_hit_rate"):
        assert fmean(one.metric_coverage[metric] for one in own) >= 0.93
    assert fmean(one.half_width_percent for one in own) <= widest * TARGET_ERROR_PERCENT


@pytest.mark.parametrize(
    ("workload", "config", "error", "speedup"),
    [
        ("torch-1101", "SM75_RTX2060", 0.3, 60),
        ("torch-1101", "SM86_RTX3070", 0.4, 60),
        ("opacus-387", "SM75_RTX2060", 0.3, 6),
        ("opacus-387", "SM86_RTX3070", 0.8, 6),
        ("bfs-sm80", "SM75_RTX2060", 0.3, 1),
        ("bfs-sm80", "SM86_RTX3070", 0.3, 1),
    ],
)
def test_real_workloads_meet_their_targets(shared, workload, config, error, speedup):
    traces, truth = shared / f"traces/{workload}.tar.xz", shared / f"truth/{workload}.{config}.csv"
    score = gcl_sampler.evaluate(traces, truth, methods=["gcl"])["gcl"]
    assert score.error_percent <= error
    assert score.speedup >= speedup
