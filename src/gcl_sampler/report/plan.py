"""The page of `gcl-sampler report`."""

from collections.abc import Sequence

from gcl_sampler.report.estimates import describe_configs, describe_estimates
from gcl_sampler.report.graphs import describe_graphs
from gcl_sampler.report.headline import describe_cards, describe_provenance
from gcl_sampler.report.launches import describe_launches
from gcl_sampler.report.milestones import Recording, describe_milestones
from gcl_sampler.report.page import render_page
from gcl_sampler.report.stalls import describe_stalls
from gcl_sampler.report.study import Study
from gcl_sampler.report.tradeoff import Point, describe_tradeoff
from gcl_sampler.report.wording import clipped, counted, workload_name

_SCRIPTS = ("launches", "clusters", "estimates", "tradeoff", "waits", "drill")


def render_plan_page(
    study: Study,
    recording: Recording | None,
    points: Sequence[Point] = (),
    caveats: Sequence[str] = (),
) -> bytes:
    """`points` are this plan and its rivals, scored against the truth."""
    plan, record = study.plan, study.runs[0].provenance if study.runs else None
    graphs, graph_of_place, graphs_missing = describe_graphs(study)
    spread_source = "its launches in the truth" if study.truth else "its samples, where it has two or more"
    data = {
        "title": clipped(workload_name(plan.traces), 120),
        "subtitle": " · ".join(
            [
                counted(plan.launch_count, "launch", "launches"),
                counted(len(study.table.distinct_names), "kernel"),
                f"sampled by {plan.method} for {plan.gpu_name}",
                *([f"simulated by {record.setup}"] if record else []),
            ]
        ),
        "cards": describe_cards(study),
        "caveats": list(dict.fromkeys([*_caveats(study), *caveats])),
        "cost": study.cost_name,
        "spreadHelp": f"Over {spread_source}.",
        **describe_launches(study, graph_of_place),
        "graphs": graphs,
        "graphsMissing": graphs_missing,
        "estimates": describe_estimates(study),
        "configs": describe_configs(study),
        "tradeoff": describe_tradeoff(points) if points else None,
        "stalls": [
            stalls for run in study.runs if (stalls := describe_stalls(study.on_samples_of(run), run))
        ],
        **describe_milestones(study.on_samples_of(recording.run) if recording else study, recording),
        "provenance": describe_provenance(study),
    }
    return render_page("plan", _SCRIPTS, data)


def _caveats(study: Study) -> list[str]:
    if study.runs:
        return [note for run in study.runs for note in run.notes]
    basis = "the profile's measurements" if study.plan.profile else "rough predictions from the traces"
    return [f"Nothing has been simulated yet, so the cycles here are {basis}.", *study.plan.notes]
