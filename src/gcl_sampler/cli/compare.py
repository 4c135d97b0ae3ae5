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
        help="Exports of Nsight Compute, Nsight Systems or rocprof, simulated plans, or results files in "
        "plans. The first is the baseline.",
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")]
KernelMap = Annotated[
    Path | None,
    typer.Option("--map", metavar="FILE", help="A CSV with the columns kernel and as, to pair other names."),
]


def command(
    profiles: Variants,
    output: Output = Path("comparison.html"),
    kernel_map: KernelMap = None,
    json: options.Json = False,
) -> None:
    """Set variants of a program side by side, kernel by kernel."""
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
    labels, main = [printable(label) for label in comparison.labels], comparison.main_metric
    totals = [
        [label, profile.tool, f"{len(profile):,}", _figure(profile.total_ns)]
        for label, profile in zip(labels, comparison.profiles, strict=True)
    ]
    print_table(["variant", "source", "launches", "time (ns)"], totals, text_columns=2)
    print()
    metric = comparison.metrics[main]
    form = "{:,.0f}" if metric.additive else "{:,.2f}"
    rows = [
        [
            kernel.name,
            *(_figure(value, form) for value in values),
            *(_figure(one, "{:.2f}×") for one in ratios[1:]),
        ]
        for kernel, values, ratios in zip(
            comparison.kernels, metric.values, comparison.ratios(main), strict=True
        )
    ]
    ratio_titles = [f"{label} / baseline" if len(labels) > 2 else "ratio" for label in labels[1:]]
    print_table([printable(f"{main} by kernel"), *labels, *ratio_titles], rows[:_SHOWN_KERNELS])
    if len(rows) > _SHOWN_KERNELS:
        print(f"… and {len(rows) - _SHOWN_KERNELS:,} more.")
    for note in comparison.notes:
        print(printable(note))
