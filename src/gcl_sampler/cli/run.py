from typing import TYPE_CHECKING, Any

from gcl_sampler.cli import options
from gcl_sampler.cli.budget_option import BudgetOption
from gcl_sampler.cli.formatting import print_estimates, print_simulation, simulation_notes, simulation_summary
from gcl_sampler.cli.simulation_options import with_simulation_options
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json, printable

if TYPE_CHECKING:
    from gcl_sampler.workflows.run import FinishedRun


@with_simulation_options
def command(
    traces: options.Traces,
    output: options.PlanOutput,
    encoder: options.Encoder = None,
    method: options.Method = defaults.METHOD,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    seed: options.Seed = defaults.SEED,
    profile: options.Profile = None,
    skip_damaged: options.SkipDamaged = False,
    budget: BudgetOption = None,
    json: options.Json = False,
    **simulation_options: Any,
) -> None:
    """Sample, simulate until the target error is met, estimate and report."""
    from gcl_sampler.workflows.run import run
    from gcl_sampler.workflows.simulate import SweepError

    try:
        finished = run(
            traces,
            output,
            encoder=encoder,
            method=method,
            target_error=target_error,
            seed=seed,
            profile=profile,
            skip_damaged=skip_damaged,
            budget=budget,
            **simulation_options,
        )
    except SweepError as error:
        _show(error.finished, json)
        raise
    _show(finished, json)


def _show(finished: "FinishedRun", json: bool) -> None:
    if json:
        simulation = simulation_summary(finished.simulation)
        print_json(finished.estimates.as_json() | {"simulation": simulation, "report": str(finished.report)})
        return
    print_simulation(finished.simulation)
    print()
    print_estimates(finished.estimates)
    for note in simulation_notes(finished.simulation):
        if note not in finished.estimates.notes:
            print(printable(note))
    print(printable(f"The report is {finished.report}."))
