"""The page of `gcl-sampler report`."""

from collections.abc import Sequence

from gcl_sampler.report.estimates import describe_estimates
from gcl_sampler.report.graphs import describe_graphs
from gcl_sampler.report.headline import describe_cards, describe_provenance
from gcl_sampler.report.launches import describe_launches
from gcl_sampler.report.milestones import MilestoneFiles, describe_milestones
from gcl_sampler.report.page import Json, render_page
from gcl_sampler.report.stalls import describe_stalls
from gcl_sampler.report.subject import Subject
from gcl_sampler.report.sweeps import describe_sweeps
from gcl_sampler.report.tradeoff import TradeoffPoint, describe_tradeoff
from gcl_sampler.report.wording import counted, workload_name
from gcl_sampler.simulation.builtin.milestones import Reason
from gcl_sampler.support.console import clipped

_SCRIPTS = (
    *("chart", "launches", "kernels", "clusters", "estimates"),
    *("sweeps", "changes", "tradeoff", "waits", "drill"),
)


def render_plan_page(
    subject: Subject,
    milestones: Sequence[MilestoneFiles],
    points: Sequence[TradeoffPoint] = (),
    caveats: Sequence[str] = (),
) -> bytes:
    """The page's bytes. `points` are this plan and its rivals, scored against the truth."""
    plan, record = subject.plan, subject.runs[0].provenance if subject.runs else None
    graphs, graph_of_place, graphs_missing = describe_graphs(subject)
    spread_source = "its launches in the truth" if subject.truth else "its samples, where it has two or more"
    data = {
        "title": clipped(workload_name(plan.traces), 120),
        "subtitle": " · ".join(
            [
                counted(plan.launch_count, "launch", "launches"),
                counted(len(subject.table.distinct_names), "kernel"),
                f"sampled by {plan.method} for {plan.gpu_name}",
                *([f"simulated by {record.setup}"] if record else []),
            ]
        ),
        "cards": describe_cards(subject),
        "caveats": list(dict.fromkeys([*_caveats(subject), *caveats])),
        "cost": subject.cost_name,
        "costSource": _cost_source(subject),
        "spreadHelp": f"Over {spread_source}.",
        **describe_launches(subject, graph_of_place),
        "graphs": graphs,
        "graphsMissing": graphs_missing,
        "estimates": describe_estimates(subject),
        **describe_sweeps(subject),
        "tradeoff": describe_tradeoff(points) if points else None,
        "stalls": _describe_waits(subject, milestones),
        "reasons": [{"label": reason.label} for reason in Reason],
        "provenance": describe_provenance(subject),
    }
    return render_page("plan", _SCRIPTS, data)


def _describe_waits(subject: Subject, milestones: Sequence[MilestoneFiles]) -> list[Json]:
    """For each run with stall counters, their summary and any samples' milestones."""
    waits = []
    for run in subject.runs:
        own = subject.on_samples_of(run)
        if stalls := describe_stalls(own, run):
            files = next((files for files in milestones if files.run is run), None)
            waits.append(
                stalls | {"samples": describe_milestones(own, files, len(milestones)) if files else []}
            )
    return waits


def _cost_source(subject: Subject) -> str:
    if subject.truth or subject.runs:
        return "the truth" if subject.truth else "the estimate"
    return "the profile's measurements" if subject.plan.profile else "the encoder's predictions"


def _caveats(subject: Subject) -> list[str]:
    if subject.runs:
        return [note for run in subject.runs for note in run.notes]
    return [
        f"Nothing has been simulated yet, so the cycles here are {_cost_source(subject)}.",
        *subject.plan.notes,
    ]
