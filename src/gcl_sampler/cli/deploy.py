from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import times
from gcl_sampler.support import defaults
from gcl_sampler.support.console import print_json, printable

if TYPE_CHECKING:
    from gcl_sampler.workflows.deploy import Deployment

Encoder = Annotated[
    str,
    typer.Argument(metavar="ENCODER", help="models:/gcl-encoder@champion, an ONNX file, or `released`."),
]
Traces = Annotated[
    list[Path], typer.Argument(metavar="TRACES...", help="Trace directories, kernel lists or tar archives.")
]
Output = Annotated[Path, options.output_option("DIR", "Gets a plan's directory for each workload.")]
Carry = Annotated[
    Path | None,
    typer.Option(
        "--carry", metavar="PLAN", help="Keep this plan's launches and weights, if they correspond."
    ),
]
_SHOWN_LAUNCHES = 10


def command(
    encoder: Encoder,
    traces: Traces,
    output: Output = Path("deployed"),
    carry: Carry = None,
    gpu: options.Gpu = None,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    seed: options.Seed = defaults.SEED,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Make plans for a new generation's traces, and report what the encoder has not seen."""
    from gcl_sampler.workflows.deploy import deploy

    deployed = deploy(
        encoder,
        traces,
        output,
        carried=carry,
        gpu=gpu,
        target_error=target_error,
        seed=seed,
        skip_damaged=skip_damaged,
        jobs=jobs,
    )
    if json:
        print_json(asdict(deployed))
        return
    for deployment in deployed.workloads:
        print(printable(_describe(deployment)))
    if deployed.run_id:
        print(f"Logged as MLflow run {deployed.run_id}.")


def _describe(one: "Deployment") -> str:
    unseen = far = "none"
    if one.unseen_opcodes:
        extent = f"{len(one.unseen_opcodes):,}, in {one.unseen_share:.1%} of the instructions"
        unseen = f"{extent}: {', '.join(one.unseen_opcodes)}"
    if one.far_launches:
        shown = ", ".join(map(str, one.far_launches[:_SHOWN_LAUNCHES]))
        far = f"{len(one.far_launches):,} ({shown}{', …' * (len(one.far_launches) > _SHOWN_LAUNCHES)})"
        far += "" if one.carried_from else f"; extra samples: {one.extra_samples:,}"
    origin = f", carried from {one.carried_from}" if one.carried_from else ""
    return (
        f"{one.name} ({one.gpu}): {one.sample_count:,} of {one.launch_count:,} launches to simulate{origin}. "
        f"Predicted speedup: {times(one.predicted_speedup)}.\n"
        f"  Unseen opcodes: {unseen}.\n"
        f"  Launches far from the training data: {far}.\n"
        f"  The plan is in {one.plan}."
    )
