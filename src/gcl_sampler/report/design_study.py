"""The page and the figure of `gcl-sampler study`, made from its stored result alone."""

from pathlib import Path

from markupsafe import Markup

from gcl_sampler.plans.paired import Ratio
from gcl_sampler.plans.results import CYCLES, TIME
from gcl_sampler.plans.verdicts import Verdict
from gcl_sampler.report.bar_chart import BarGroup, render_bar_chart
from gcl_sampler.report.changes import clock_note, describe_changes
from gcl_sampler.report.page import Json, number, render_page
from gcl_sampler.report.wording import (
    card,
    counted,
    describe_metric,
    metric_label,
    percent_change,
    ratio_bounds,
    times,
)
from gcl_sampler.studies.result import DesignSummary, MetricFigures, StudyResult
from gcl_sampler.support.budget import cpu_time_text
from gcl_sampler.support.console import clipped
from gcl_sampler.support.outputs import head

MAX_BARS = 20_000  # in the charts of all metrics together; the first chart is always drawn
_MEAN = "geomean"
_FIGURE_START = b'<svg xmlns="http://www.w3.org/2000/svg" class="gcl-sampler-figure"'


def is_study_figure(path: Path) -> bool:
    return head(path).startswith(_FIGURE_START)


def render_study_figure(result: StudyResult, metric: str | None = None) -> str:
    """Each design's ratio to the baseline by workload, with the geometric mean. By default, that of time."""
    metric, designs = metric or result.time_metric, result.designs[1:]
    ratios = {(pair.workload, pair.design): _ratio(pair.metrics.get(metric)) for pair in result.pairs}
    groups = [
        BarGroup(workload.name, [ratios.get((workload.name, design.name)) for design in designs])
        for workload in result.workloads
    ]
    if len(groups) > 1:
        groups.append(BarGroup(_MEAN, [design.means.get(metric) for design in designs], is_summary=True))
    title = f"{'Time' if metric == TIME else clipped(metric_label(metric), 30)} relative to baseline"
    return render_bar_chart(groups, [design.name for design in designs], result.baseline.name, title)


def render_study_page(result: StudyResult) -> bytes:
    metrics = list(dict.fromkeys([result.time_metric, *result.metrics]))
    charted = metrics[: max(1, MAX_BARS // len(result.pairs))]
    contender = _contender(result)
    data = {
        "title": clipped(result.name, 120),
        "subtitle": " · ".join(
            [
                counted(len(result.designs), "design"),
                counted(len(result.workloads), "workload"),
                f"the baseline is {result.baseline.name}",
            ]
        ),
        "headline": result.headline,
        "cards": [*(_verdict_cards(result, contender) if contender else ()), _cost_card(result)],
        "caveats": [*_failures(result), *result.notes],
        "metrics": [describe_metric(name) for name in metrics],
        "designs": [
            {
                "name": design.name,
                "setup": design.setup,
                "clock": design.clock_mhz,
                "verdict": design.verdict,
                "sentence": design.sentence,
                "time": ratio_bounds(design.means.get(result.time_metric)),
                "cycles": ratio_bounds(design.means.get(CYCLES)),
            }
            for design in result.designs
        ],
        "pairs": [
            {
                "workload": pair.workload,
                "design": pair.design,
                "verdict": pair.verdict,
                "metrics": [_figures(pair.metrics.get(name)) for name in metrics],
            }
            for pair in result.pairs
        ],
        "workloads": [
            {"name": one.name, "launches": one.launch_count, "samples": one.sample_count}
            for one in result.workloads
        ],
        "changes": _changes(result),
        "opening": result.designs[1:].index(contender) if contender else 0,
    }
    figures = [Markup(render_study_figure(result, metric)) for metric in charted]
    return render_page("study", ["changes", "study"], data, figures=figures)


def _ratio(figures: MetricFigures | None) -> Ratio | None:
    if figures is None or figures.ratio is None:
        return None
    return Ratio(figures.ratio, figures.ratio_low, figures.ratio_high)


def _figures(figures: MetricFigures | None) -> Json | None:
    if figures is None:
        return None
    return {"estimate": number(figures.estimate), "ratio": ratio_bounds(_ratio(figures))}


def _changes(result: StudyResult) -> Json:
    designs = result.designs[1:]
    kernels = {
        design.name: {pair.workload: pair.kernels for pair in result.pairs if pair.design == design.name}
        for design in designs
    }
    in_seconds, clock = result.time_metric == TIME, result.baseline.clock_mhz
    notes = {design.name: clock_note(design.clock_mhz, clock) for design in designs if in_seconds}
    return describe_changes(kernels, notes, in_seconds=in_seconds)


def _contender(result: StudyResult) -> DesignSummary | None:
    """The winner, or the nearest design if the baseline wins."""
    ranked = [design for design in result.designs[1:] if result.time_metric in design.means]
    return min(ranked, key=lambda design: design.means[result.time_metric].ratio, default=None)


def _verdict_cards(result: StudyResult, contender: DesignSummary) -> list[Json]:
    mean, name = contender.means[result.time_metric], clipped(contender.name, 60)
    if contender.verdict == Verdict.FASTER:
        winner = card("Winner", name, "its gain over the baseline is real")
    elif contender.verdict == Verdict.SLOWER:
        winner = card("Winner", clipped(result.baseline.name, 60), f"the baseline; the nearest is {name}")
    else:
        winner = card("Winner", "None", f"{name} cannot be told apart from the baseline")
    interval = "this sampling method gives no interval"
    if mean.low is not None and mean.high is not None:
        interval = f"95% interval {percent_change(mean.low - 1)} to {percent_change(mean.high - 1)}"
    quantity = "Time" if result.time_metric == TIME else "Cycles"
    change = card(f"{quantity} of {name}", percent_change(mean.ratio - 1), interval)
    return [winner, change, *_cause_card(result, contender.name, 1 if mean.ratio > 1 else -1)]


def _cause_card(result: StudyResult, design: str, direction: int) -> list[Json]:
    """A card for the kernel that contributes most to the mean's change, in `direction` +1 or -1.

    Kernels are compared by their share of their workload, since workloads count alike in the mean.
    """
    changes = [(one, pair.workload) for pair in result.pairs if pair.design == design for one in pair.kernels]
    kernel, workload = max(changes, key=lambda change: direction * change[0].change_share)
    if direction * kernel.change_share <= 0:
        return []
    verb, quantity = "adds" if direction > 0 else "saves", "time" if result.time_metric == TIME else CYCLES
    note = f"{verb} {percent_change(kernel.change_share)[1:]} of the {quantity} of {clipped(workload, 60)}"
    return [card("Kernel that matters most", clipped(kernel.label, 60), note)]


def _cost_card(result: StudyResult) -> Json:
    cost = result.cost
    note = f"simulated {100 * cost.share:.3g}% of the full runs' cycles, in {cpu_time_text(cost.cpu_seconds)}"
    return card("Sampling speedup", times(1 / (cost.share or 1)), note)


def _failures(result: StudyResult) -> list[str]:
    return [
        f"{f'{one.design} on ' if one.design else ''}{one.workload} failed: {one.cause}"
        for one in result.failures
    ]
