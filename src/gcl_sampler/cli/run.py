from gcl_sampler.cli import options
from gcl_sampler.cli import simulation_options as shared
from gcl_sampler.cli.formatting import print_estimates
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json, printable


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
    simulator: shared.Simulator = None,
    binary: shared.Binary = None,
    configs: shared.Configs = None,
    sweeps: shared.Sweeps = None,
    launch_latency: shared.LaunchLatency = None,
    prime: shared.Prime = True,
    counters: shared.Counters = None,
    milestones: shared.Milestones = None,
    shrink: shared.Shrink = False,
    timeout: shared.Timeout = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Sample, simulate until the target error is met, estimate and report."""
    from gcl_sampler.workflows.run import run

    finished = run(
        traces,
        output,
        encoder=encoder,
        method=method,
        gpu=gpu,
        target_error=target_error,
        seed=seed,
        profile=profile,
        skip_damaged=skip_damaged,
        simulator=simulator,
        binary=binary,
        configs=configs or (),
        sweeps=shared.parse_sweeps(sweeps),
        launch_latency=launch_latency,
        prime=prime,
        counters=counters or (),
        milestones=milestones,
        shrink=shrink,
        timeout=timeout,
        jobs=jobs,
        scheduler=scheduler,
    )
    if json:
        simulation = shared.simulation_summary(finished.simulation)
        print_json(finished.estimates.as_json() | {"simulation": simulation, "report": str(finished.report)})
        return
    shared.print_simulation(finished.simulation)
    print()
    print_estimates(finished.estimates)
    print(printable(f"The report is {finished.report}."))
