from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import plan_summary, print_plan
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json


def command(
    traces: options.Traces,
    output: options.PlanOutput,
    encoder: options.Encoder = None,
    method: options.Method = defaults.METHOD,
    gpu: options.Gpu = None,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    seed: options.Seed = defaults.SEED,
    profile: options.Profile = None,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Choose the launches to simulate, and their weights."""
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
    )
    if json:
        print_json(plan_summary(plan, output))
    else:
        print_plan(plan, output)
