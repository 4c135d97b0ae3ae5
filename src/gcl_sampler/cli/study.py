from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gcl_sampler.cli import options
from gcl_sampler.cli.budget_option import BudgetOption
from gcl_sampler.cli.formatting import interval_text, times
from gcl_sampler.cli.simulation_options import with_simulation_options
from gcl_sampler.support import defaults
from gcl_sampler.support.budget import cpu_time_text
from gcl_sampler.support.console import print_json, print_table, printable

if TYPE_CHECKING:
    from gcl_sampler.studies.result import StudyResult


@partial(with_simulation_options, without=("sweeps",))
def command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="The workloads, designs and options.")],
    output: Annotated[Path, options.output_option("DIRECTORY", "The directory to write.")],
    budget: BudgetOption = None,
    encoder: options.Encoder = None,
    method: options.Method = defaults.METHOD,
    target_error: options.TargetError = defaults.TARGET_ERROR_PERCENT,
    seed: options.Seed = defaults.SEED,
    skip_damaged: options.SkipDamaged = False,
    mlflow: Annotated[
        bool,
        typer.Option("--mlflow/--no-mlflow", help="Log an MLflow run, if the registry extra is installed."),
    ] = True,
    json: options.Json = False,
    **simulation_options: Any,
) -> None:
    """Compare designs over several workloads. Options given here replace those at the file's top level."""
    from gcl_sampler.workflows.study import IncompleteStudyError, study

    own = {"budget": budget, "encoder": encoder, "method": method, "target_error": target_error}
    values = own | {"seed": seed, "skip_damaged": skip_damaged, "mlflow": mlflow} | simulation_options
    sources = {name: context.get_parameter_source(name) for name in values}
    given = {name: values[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    try:
        _show(study(file, output, **given), output, json)
    except IncompleteStudyError as error:
        _show(error.finished, output, json)
        raise


def _show(result: "StudyResult", output: Path, json: bool) -> None:
    if json:
        print_json(result.model_dump())
        return
    _print_ratios(result)
    print()
    for design in result.designs[1:]:
        print(printable(f"{design.sentence}{_causes(result, design.name)}"))
    cost = result.cost
    print(printable(f"\n{result.headline}"))
    print(
        f"Cost: {100 * cost.share:.3g}% of the full runs' cycles ({times(1 / (cost.share or 1))} fewer), "
        f"and {cpu_time_text(cost.cpu_seconds)}."
    )
    for note in result.notes:
        print(printable(note))
    print(printable(f"The results are in {output}: see study.html, study.svg and study.csv."))


def _print_ratios(result: "StudyResult") -> None:
    from gcl_sampler.plans.results import CYCLES

    metric, rows = result.time_metric, []
    for design in result.designs[1:] or result.designs:
        pairs = [pair for pair in result.pairs if pair.design == design.name]
        for pair in pairs:
            time = pair.metrics[metric]
            ratio = [f"{time.ratio:.4f}", interval_text(time.ratio_low, time.ratio_high)]
            rows.append(
                [design.name, pair.workload, pair.verdict, f"{pair.metrics[CYCLES].estimate:,.0f}", *ratio]
            )
        if len(pairs) > 1 and (mean := design.means.get(metric)):
            ratio = [f"{mean.ratio:.4f}", interval_text(mean.low, mean.high)]
            rows.append([design.name, "(geometric mean)", design.verdict, "", *ratio])
    over = f"{'cycles' if metric == CYCLES else 'time'} over {result.baseline.name}'s"
    print_table(
        ["design", "workload", "verdict", "cycles", printable(over), "95% interval"], rows, text_columns=3
    )


def _causes(result: "StudyResult", design: str) -> str:
    """The kernel whose time changes most, as a share of its workload's."""
    changes = [(pair.kernels[0], pair.workload) for pair in result.pairs if pair.design == design]
    if not any(kernel.change_share for kernel, _ in changes):
        return ""
    kernel, workload = max(changes, key=lambda change: abs(change[0].change_share))
    verb = "adds" if kernel.change_share > 0 else "saves"
    return f" Most changed: {kernel.label}, which {verb} {100 * abs(kernel.change_share):.3g}% of {workload}."
