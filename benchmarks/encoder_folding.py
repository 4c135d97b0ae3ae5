"""How much folding saves: python -m benchmarks.encoder_folding TRACES..."""

import sys
import time

import numpy as np

from gcl_sampler.encoder import load_encoder
from gcl_sampler.graphs import FoldedGraph, build_graph, fold
from gcl_sampler.support.console import print_table
from gcl_sampler.traces import open_workload, summarise

LAYERS = 3
LAUNCHES = 20


def measure(path: str) -> list[str]:
    encoder, workload = load_encoder(), open_workload(path)
    numbers = np.unique(np.linspace(1, len(workload), LAUNCHES).astype(int)).tolist()
    graphs = [build_graph(summary.representative) for _, summary in workload.map(summarise, numbers, 1)]
    started = time.process_time()
    folded = [encoder.embed_graph(graph) for graph in graphs]
    between = time.process_time()
    full = []
    for graph in graphs:
        every_node = np.column_stack([np.arange(len(graph), dtype=np.int32), graph.sources])
        unfolded = FoldedGraph(graph.features, (every_node,) * LAYERS, graph.node_weights())
        full.append(encoder.embed_folded(graph, unfolded))
    saving = (time.process_time() - between) / (between - started)
    nodes = sum(int(graph.warp_sizes @ graph.warp_counts) for graph in graphs)
    colours = sum(len(fold(graph, LAYERS).weights) for graph in graphs)
    counts = (f"{count:,}" for count in (nodes, sum(map(len, graphs)), colours))
    return [workload.path.name, *counts, f"{saving:.1f}×", f"{np.abs(np.subtract(folded, full)).max():.0e}"]


if __name__ == "__main__":
    columns = ["workload", "nodes", "in distinct warps", "folded", "less CPU time", "difference"]
    print_table(columns, map(measure, sys.argv[1:]))
