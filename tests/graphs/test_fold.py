from collections import Counter
from dataclasses import replace

import numpy as np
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


def test_giving_up_a_round_is_folding_with_one_fewer():
    graph = build_graph(irregular(2, warps=2, length=80))
    assert fold(fold(graph, 3), 2).weights == pytest.approx(fold(graph, 2).weights)


def test_a_thinned_graph_has_a_few_of_the_colours_and_the_same_mean_on_average():
    folded = fold(build_graph(irregular(3, warps=3, length=150)), 3)
    weights = np.random.default_rng(0).pareto(1, len(folded))
    folded = replace(folded, weights=weights / weights.sum())

    def mean_kind(graph):
        return (
            graph.weights @ graph.features[graph.rounds[0][graph.rounds[1][graph.rounds[2][:, 0], 0], 0], 0]
        )

    samples = [folded.thinned(128, offset) for offset in np.linspace(0.01, 0.99, 50)]
    assert {len(sample) for sample in samples} <= set(range(121, 129))
    assert np.mean([mean_kind(sample) for sample in samples]) == pytest.approx(mean_kind(folded), rel=0.03)
