from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.formatting import times
from gcl_sampler.support import defaults
from gcl_sampler.support.console import clipped, print_json, print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.workflows.deploy import Deployment
    from gcl_sampler.workflows.drift import KernelDrift

Encoder = Annotated[
    str,
    typer.Argument(metavar="ENCODER", help="models:/gcl-encoder@champion, an ONNX file, or `released`."),
]
Traces = Annotated[
    list[Path], typer.Argument(metavar="TRACES...", help="Trace directories, kernel lists or tar archives.")
]
Output = Annotated[Path, options.output_option("DIR", "Each workload's plan is written to DIR/NAME.")]
Carry = Annotated[
    Path | None,
    typer.Option(
        "--carry",
        metavar="PLAN",
        help="Reuse the samples and weights of this plan, made from the same program on another GPU.",
    ),
]
Truth = Annotated[
    list[Path] | None,
    typer.Option(
        "--truth",
        metavar="FILE",
        help="Every launch's simulated or profiled result, to measure the prediction's error. "
        "Repeat for each workload. Default: NAME.truth.csv beside the traces, if it exists.",
    ),
]
_SHOWN_KERNELS = 8
_TEXT_WIDTH = 30


def command(
    encoder: Encoder,
    traces: Traces,
    output: Output = Path("deployed"),
    carry: Carry = None,
    truth: Truth = None,
    gpu: options.Gpu = None,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    seed: options.Seed = defaults.SEED,
    skip_damaged: options.SkipDamaged = False,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Make plans for new traces, and report how far their kernels lie from the encoder's training data."""
    from gcl_sampler.workflows.deploy import deploy

    deployed = deploy(
        encoder,
        traces,
        output,
        carry=carry,
        truth=truth or (),
        gpu=gpu,
        target_error=target_error,
        seed=seed,
        skip_damaged=skip_damaged,
        jobs=jobs,
    )
    if json:
        print_json(asdict(deployed))
        return
    for place, deployment in enumerate(deployed.workloads):
        if place:
            print()
        _print_deployment(deployment)
    if deployed.run_id:
        print(f"Logged as MLflow run {deployed.run_id}.")


def _print_deployment(one: "Deployment") -> None:
    origin = f", carried from {one.carried_from}" if one.carried_from else ""
    samples = f"{one.sample_count:,} of {one.launch_count:,} launches to simulate{origin}"
    print(printable(f"{one.name} ({one.gpu}): {samples}."))
    print(printable(f"Predicted speedup: {times(one.predicted_speedup)}. The plan is in {one.plan}.\n"))
    kernels = one.drift.kernels
    # A foreign kernel matters more here than a familiar one with more cycles.
    shown = sorted(kernels, key=lambda kernel: -kernel.cycle_share * kernel.foreign_share)[:_SHOWN_KERNELS]
    columns = ["kernel", "nearest known kernel", "new operations", "cycles", "novelty", "foreign"]
    print_table(columns, [_row(kernel) for kernel in kernels if kernel in shown], text_columns=3)
    if rest := len(kernels) - len(shown):
        print(f"deployment.json has {rest:,} more.")
    new = "none"
    if one.unseen_opcodes:
        new = f"{', '.join(one.unseen_opcodes)} ({one.unseen_share:.1%} of the instructions)"
    print(printable(f"\nNew operations: {new}."))
    extra = f" The plan has {one.extra_samples:,} more samples for them." if one.extra_samples > 0 else ""
    foreign = f"{len(one.far_launches):,}, with {one.drift.foreign_share:.0%} of the cycles"
    print(f"Foreign launches: {foreign}.{extra}")
    print(one.drift.advice)


def _row(kernel: "KernelDrift") -> list[str]:
    from gcl_sampler.profiles.names import short_name

    program, separator, known = (kernel.nearest or "-").partition("/")
    texts = (
        short_name(kernel.name),
        program + separator + short_name(known),
        " ".join(kernel.new_operations) or "-",
    )
    return [
        *(clipped(text, _TEXT_WIDTH) for text in texts),
        f"{kernel.cycle_share:.0%}",
        f"{kernel.novelty:.2f}",
        f"{kernel.foreign_share:.0%}",
    ]
