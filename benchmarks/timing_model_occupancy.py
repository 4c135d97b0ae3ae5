"""Compare the occupancy that default plans estimate with that of the built-in model's full run.

    python -m benchmarks.timing_model_occupancy --gpu turing data/turing/*.tar.xz

Accel-Sim prints no occupancy on the stock configs, so the model is the only reference. Errors are in points.
The last column simulates the first seed's samples on their own, primed, as `gcl-sampler simulate` does.
"""

import tempfile
from pathlib import Path

from benchmarks.timing_model_accuracy import case_parser, full_run
from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans.estimates import whole_metrics
from gcl_sampler.plans.results import OCCUPANCY
from gcl_sampler.sampling import Settings, make_plan, score
from gcl_sampler.support import defaults
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate


def simulated_occupancy(traces: Path, gpu: str) -> float:
    with tempfile.TemporaryDirectory() as plan:
        sample(traces, plan, gpu=gpu, jobs=1)
        simulate(plan, simulator="builtin", launch_latency=0, milestones=False, jobs=1)
        return estimate(plan)[OCCUPANCY].estimate


def main() -> None:
    parser = case_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=defaults.EVALUATION_SEEDS)
    arguments = parser.parse_args()
    print(f"{'workload':14}{'occupancy':>10}{'mean':>7}{'worst':>7}{'simulated':>11}")
    for case in arguments.cases:
        model, _ = full_run(case.traces, PRESETS[arguments.gpu])
        whole = whole_metrics(model.counters)[OCCUPANCY]
        table = analyse(open_workload(case.traces), gpu=arguments.gpu, jobs=1)
        plans = [make_plan(table, case.traces, defaults.METHOD, Settings(s)) for s in range(arguments.seeds)]
        errors = [score(plan, model).metric_errors[OCCUPANCY] for plan in plans]
        simulated = 100 * abs(simulated_occupancy(case.traces, arguments.gpu) - whole)
        print(
            f"{case.name:14}{whole:10.1%}{sum(errors) / len(errors):7.2f}{max(errors):7.2f}{simulated:11.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
