"""A piece of the graph of each large cluster. No other part of a report needs the traces."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gcl_sampler.graphs import build_graph, excerpt
from gcl_sampler.report.page import Json
from gcl_sampler.report.subject import Subject
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, Records, open_workload, read_launch

_MAX_GRAPHS = 200
_MAX_WARPS = 4


def describe_graphs(subject: Subject) -> tuple[list[Json], dict[int, int], str]:
    """The pieces of graphs, the index of the piece for each cluster's place, and the text for the rest."""
    table = subject.table
    if table.profiled:
        return [], {}, "A profile does not show instructions, so there is no graph."
    launch_of_place: dict[int, int] = {}
    launch_of_behaviour: dict[int, int] = {}  # launches of one behaviour have one graph
    for row in subject.sample_rows[np.argsort(-subject.weights, kind="stable")].tolist():
        if (place := int(subject.places[row])) < _MAX_GRAPHS and place not in launch_of_place:
            launch_of_place[place] = launch_of_behaviour.setdefault(
                table.behaviour[row], int(table.launches[row])
            )
    try:
        pieces = dict(open_workload(subject.plan.traces).map(_piece, set(launch_of_place.values()), jobs=1))
    except InputError as error:
        return [], {}, f"The graph needs the traces: {Path(error.path or '').name} {error.cause}"
    for launch, (name, _) in pieces.items():
        if name != table.distinct_names[table.name_index[table.rows(launch)]]:
            return [], {}, "The traces have changed since the plan was made."
    places = {launch: place for place, launch in enumerate(pieces)}
    return (
        [piece for _, piece in pieces.values()],
        {place: places[launch] for place, launch in launch_of_place.items()},
        f"This page holds graphs of the {_MAX_GRAPHS} largest clusters that have samples and instructions.",
    )


def _piece(launch: Launch) -> tuple[str, Json]:
    header, batches = read_launch(launch)
    records = next((batch for batch in batches if len(batch)), None)
    if records is None:
        return header.name, {"nodes": [], "edges": []}
    piece = excerpt(build_graph(_first_warps(records)))
    return header.name, {
        "nodes": [node._asdict() for node in piece.nodes],
        "edges": [edge._asdict() for edge in piece.edges],
    }


def _first_warps(records: Records) -> Records:
    warps = min(_MAX_WARPS, records.warp_count)
    end = records.warp_offsets[warps]
    return replace(
        records,
        warp_block=records.warp_block[:warps],
        warp_index=records.warp_index[:warps],
        warp_offsets=records.warp_offsets[: warps + 1],
        instruction=records.instruction[:end],
        mask=records.mask[:end],
        address_offsets=records.address_offsets[: end + 1],
        addresses=records.addresses[: records.address_offsets[end]],
    )
