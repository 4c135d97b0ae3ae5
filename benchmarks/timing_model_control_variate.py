"""Does the built-in model, run on every launch, pay for its time as a control variate?

    python -m benchmarks.timing_model_control_variate --gpu turing data/turing/bfs.tar.xz TRACES=TRUTH.csv

The controlled estimate scales each cluster's modelled cycles by its samples' ratio of true to modelled ones.
Its speedup counts the model's run as a share of the full simulation, 1 / --model-speed. Each target error
gives both estimates from the same plans, so compare rows of like speedup.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.timing_model_accuracy import case_parser, full_run
from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import Plan, Results
from gcl_sampler.plans.interval import Z_95
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats
from gcl_sampler.sampling import Settings, make_plan, mean_score, score
from gcl_sampler.support import defaults
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse

TARGET_FACTORS = (0.5, 1, 4)
LEAST_SCATTER = 0.005


class Quality(NamedTuple):
    error_percent: float
    half_width_percent: float
    coverage: float
    speedup: float

    @classmethod
    def mean(cls, qualities: Sequence["Quality"]) -> "Quality":
        """The mean of speedups is geometric."""
        errors, half_widths, coverages, speedups = zip(*qualities, strict=True)
        return cls(fmean(errors), fmean(half_widths), fmean(coverages), geometric_mean(speedups))

    def __str__(self) -> str:
        return "{:7.2f}%{:6.2f}%{:6.0%}{:9.1f}".format(*self)


class Row(NamedTuple):
    samples: float
    plain: Quality
    controlled: Quality

    def __str__(self) -> str:
        return f"{self.samples:8.0f}{self.plain}{self.controlled}"


def controlled(plan: Plan, truth: Floats, model: Floats) -> tuple[float, float]:
    """The relative error and half-width. Of `truth`, the estimate reads only the samples."""
    clusters, rows = np.array(plan.clusters), np.array(plan.launches) - 1
    own = clusters[rows]
    sampled, modelled = np.bincount(own, model[rows]), np.bincount(clusters, model)
    ratios = np.bincount(own, truth[rows]) / sampled

    # Most clusters have one sample, so a sample's nearest neighbour shows how much the ratio varies.
    others = np.array([sample.neighbour or sample.launch for sample in plan.samples]) - 1
    scatter = np.abs(np.log(truth[rows] / model[rows] * model[others] / truth[others])) / np.sqrt(2)
    unseen = np.sqrt(1 - sampled / modelled)[own]
    # The neighbour may be another kernel, which the model misses otherwise. The plan's own spread caps that.
    spreads = np.minimum(np.maximum(scatter, LEAST_SCATTER) * unseen, [s.spread for s in plan.samples])
    shares = (ratios * modelled / sampled)[own] * model[rows]
    return abs(shares.sum() / truth.sum() - 1), Z_95 * np.linalg.norm(spreads * shares) / shares.sum()


def main() -> None:
    parser = case_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=defaults.EVALUATION_SEEDS)
    parser.add_argument("--model-speed", type=float, required=True, help="times Accel-Sim's")
    arguments = parser.parse_args()
    columns = f"{'error':>8}{'±':>7}{'held':>6}{'speedup':>9}"
    print(f"{'':32}{'plain':28}controlled")
    print(f"{'workload':14}{'target':>7}{'samples':>8}{columns * 2}")
    rows = defaultdict(list)
    for case in arguments.cases:
        model, _ = full_run(case.traces, PRESETS[arguments.gpu])
        truth = Results.load(case.truth)
        table = analyse(open_workload(case.traces), gpu=arguments.gpu, jobs=1)
        for target in (factor * defaults.TARGET_ERROR_PERCENT for factor in TARGET_FACTORS):
            settings = [Settings(seed, target) for seed in range(arguments.seeds)]
            plans = [make_plan(table, case.traces, defaults.METHOD, each) for each in settings]
            plain = mean_score([score(plan, truth) for plan in plans])
            errors, half_widths = np.transpose(
                [
                    controlled(plan, truth.take(model.launches)[CYCLES], model.counters[CYCLES])
                    for plan in plans
                ]
            )
            row = Row(
                plain.samples,
                Quality(plain.error_percent, plain.half_width_percent, plain.coverage, plain.speedup),
                Quality(
                    100 * errors.mean(),
                    100 * half_widths.mean(),
                    fmean(errors <= half_widths + 1e-9),
                    1 / (1 / plain.speedup + 1 / arguments.model_speed),
                ),
            )
            rows[target].append(row)
            print(f"{case.name:14}{target:7.2g}{row}", flush=True)
    for target, each in rows.items():
        samples, plains, controls = zip(*each, strict=True)
        print(f"{'mean':14}{target:7.2g}{Row(fmean(samples), Quality.mean(plains), Quality.mean(controls))}")


if __name__ == "__main__":
    main()
