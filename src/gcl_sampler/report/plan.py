"""The page of `gcl-sampler report`."""

from collections.abc import Sequence

from gcl_sampler.report.estimates import describe_configs, describe_estimates
from gcl_sampler.report.graphs import describe_graphs
from gcl_sampler.report.headline import describe_cards, describe_provenance
from gcl_sampler.report.launches import describe_launches
from gcl_sampler.report.milestones import MilestoneFiles, describe_milestones
from gcl_sampler.report.page import render_page
from gcl_sampler.report.stalls import describe_stalls
from gcl_sampler.report.subject import Subject
from gcl_sampler.report.tradeoff import Point, describe_tradeoff
from gcl_sampler.report.wording import clipped, counted, workload_name

_SCRIPTS = ("chart", "launches", "clusters", "estimates", "tradeoff", "waits", "drill")


def render_plan_page(
    subject: Subject,
    recording: MilestoneFiles | None,
    points: Sequence[Point] = (),
    caveats: Sequence[str] = (),
) -> bytes:
    """`points` are this plan and its rivals, scored against the truth."""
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
        "spreadHelp": f"Over {spread_source}.",
        **describe_launches(subject, graph_of_place),
        "graphs": graphs,
        "graphsMissing": graphs_missing,
        "estimates": describe_estimates(subject),
        "configs": describe_configs(subject),
        "tradeoff": describe_tradeoff(points) if points else None,
        "stalls": [
            stalls for run in subject.runs if (stalls := describe_stalls(subject.on_samples_of(run), run))
        ],
        **describe_milestones(subject.on_samples_of(recording.run) if recording else subject, recording),
        "provenance": describe_provenance(subject),
    }
    return render_page("plan", _SCRIPTS, data)


def _caveats(subject: Subject) -> list[str]:
    if subject.runs:
        return [note for run in subject.runs for note in run.notes]
    basis = "the profile's measurements" if subject.plan.profile else "rough predictions from the traces"
    return [f"Nothing has been simulated yet, so the cycles here are {basis}.", *subject.plan.notes]
