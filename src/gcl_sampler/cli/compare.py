import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.cli import options
from gcl_sampler.support.console import notice, print_json, print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.profiles.comparison import Comparison

_SHOWN_KERNELS = 12

Variants = Annotated[
    list[Path],
    typer.Argument(
        metavar="PROFILE...",
        help="Exports of Nsight Compute, Nsight Systems, nvprof, rocprof or the PyTorch profiler, "
        "simulated plans, or results files in plans. The first is the baseline.",
    ),
]
Output = Annotated[Path, options.output_option("FILE", "The HTML page to write.")]
KernelMap = Annotated[
    Path | None,
    typer.Option(
        "--map", metavar="FILE", help="Rename kernels so that they pair: a CSV with the columns `kernel,as`."
    ),
]


def command(
    profiles: Variants,
    output: Output = Path("comparison.html"),
    kernel_map: KernelMap = None,
    json: options.Json = False,
) -> None:
    """Compare profiled or simulated runs of one program, kernel by kernel."""
    from gcl_sampler.workflows.compare import compare

    comparison = compare(profiles, output, kernel_map=kernel_map)
    if json:
        print_json(comparison.to_json())
    else:
        _print(comparison)
    notice(f"The report is in {output}.")


def _figure(value: float | None, form: str = "{:,.0f}") -> str:
    return "-" if value is None or math.isnan(value) else form.format(value)


def _print(comparison: "Comparison") -> None:
    labels = [printable(label) for label in comparison.labels]
    totals = [
        [labels[variant], comparison.source(variant), f"{profile.launch_count:,}", _figure(profile.total_ns)]
        for variant, profile in enumerate(comparison.profiles)
    ]
    print_table(["variant", "source", "launches", "time (ns)"], totals, text_columns=2)
    print()
    _print_kernels(comparison, labels)
    for note in comparison.notes:
        print(printable(note))


def _print_kernels(comparison: "Comparison", labels: list[str]) -> None:
    main = comparison.main_metric
    metric = comparison.metrics[main]
    plain, signed = ("{:,.0f}", "{:+,.0f}") if metric.additive else ("{:,.2f}", "{:+,.2f}")
    ratios, differences = comparison.ratios(main), comparison.differences(main)
    reasons = comparison.in_place_of_ratios(main)
    others = range(1, len(labels))
    rows = [
        [
            kernel.name,
            *(_figure(value, plain) for value in metric.values[place]),
            *(reasons[place][other] or _figure(ratios[place, other], "{:.2f}×") for other in others),
            *(_figure(difference, signed if difference else plain) for difference in differences[place, 1:]),
        ]
        for place, kernel in enumerate(comparison.kernels[:_SHOWN_KERNELS])
    ]
    changes = ["ratio", "difference"]
    if len(labels) != 2:
        changes = [f"{label} {sign} baseline" for sign in "/-" for label in labels[1:]]
    print_table([printable(f"{main} by kernel"), *labels, *changes], rows)
    if more := len(comparison.kernels) - len(rows):
        print(f"… and {more:,} more.")
