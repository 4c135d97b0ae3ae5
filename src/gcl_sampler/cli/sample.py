from pathlib import Path
from typing import Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.budget_option import BudgetOption
from gcl_sampler.cli.formatting import plan_summary, print_plan
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json

Source = Annotated[
    Path,
    typer.Argument(
        metavar="TRACES|PROFILE",
        help="A trace directory, a tar archive of one, a kernel list, or a profiler's export.",
    ),
]
TargetError = Annotated[
    float | None,
    typer.Option(
        "--target-error",
        metavar="PERCENT",
        help="Aim for a 95% interval of ±PERCENT on the total cycles. "
        f"Default: {defaults.TARGET_ERROR_PERCENT}, "
        f"or {defaults.PROFILE_TARGET_ERROR_PERCENT} from a profile.",
    ),
]
Shrink = Annotated[
    bool,
    typer.Option(
        "--shrink/--no-shrink",
        help="Leave part of the target error for shortening long samples when they are simulated.",
    ),
]
LeadIn = Annotated[
    int,
    typer.Option(
        "--lead-in",
        metavar="N",
        min=0,
        help="Make the plan's tracer settings also record N launches before each sample, to warm the L2.",
    ),
]


def command(
    traces: Source,
    output: options.PlanOutput,
    encoder: options.Encoder = None,
    method: options.Method = defaults.METHOD,
    gpu: options.Gpu = None,
    target_error: TargetError = None,
    budget: BudgetOption = None,
    shrink: Shrink = True,
    seed: options.Seed = defaults.SEED,
    profile: options.Profile = None,
    lead_in: LeadIn = 0,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Choose the launches to simulate, and their weights."""
    from gcl_sampler.plans import LaunchTable
    from gcl_sampler.workflows.budgeting import outlook
    from gcl_sampler.workflows.sample import sample

    plan = sample(
        traces,
        output,
        encoder=encoder,
        method=method,
        gpu=gpu,
        target_error=target_error,
        seed=seed,
        profile=profile,
        skip_damaged=skip_damaged,
        jobs=jobs,
        scheduler=scheduler,
        lead_in=lead_in,
        shrink=shrink,
        budget=budget,
    )
    if json:
        print_json(plan_summary(plan, output))
        return
    print_plan(plan, output)
    if plan.outlook:
        print(outlook(plan, LaunchTable.load(output)))
