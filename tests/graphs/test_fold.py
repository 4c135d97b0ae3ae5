from collections import Counter

import pytest

from gcl_sampler.graphs import build_graph, fold
from tests.graphs.programs import irregular, loop


def trees(features, rounds):
    """Spell out every colour of the last round as the tree of features that it stands for."""
    colours = [tuple(row) for row in features.tolist()]
    for rows in rounds:
        colours = [tuple(None if at < 0 else colours[at] for at in row) for row in rows]
    return colours


@pytest.mark.parametrize("max_colours", [37, 10_000])
def test_folding_keeps_every_neighbourhood_once_with_its_weight(max_colours):
    graph = build_graph(irregular(1, warps=3, length=150))
    rows = [[node, *sources] for node, sources in enumerate(graph.sources.tolist())]
    expected = Counter()
    for tree, weight in zip(trees(graph.features, [rows] * 3), graph.node_weights(), strict=True):
        expected[tree] += weight
    found = [
        pair
        for piece in fold(graph, 3).pieces(max_colours)
        for pair in zip(trees(piece.features, [r.tolist() for r in piece.rounds]), piece.weights, strict=True)
    ]
    assert len(found) == len(expected)
    assert dict(found) == pytest.approx(dict(expected))


def test_more_trips_of_a_loop_add_no_colours():
    assert len(fold(build_graph(loop(trips=500)), 3).weights) == len(
        fold(build_graph(loop(trips=5)), 3).weights
    )
