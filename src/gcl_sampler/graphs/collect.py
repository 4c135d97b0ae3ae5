"""From a workload's traces to its HRG dataset, in one pass."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from gcl_sampler.gpu import Gpu
from gcl_sampler.graphs.build import build_graph
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.graphs.fold import FoldedGraph, fold
from gcl_sampler.graphs.graph import Graph
from gcl_sampler.support.console import progress
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces import Summary, Workload, summarise
from gcl_sampler.traces.counts import L2Ladder, LaunchCounts
from gcl_sampler.traces.facts import FACTS, Facts
from gcl_sampler.traces.values import read_values


class GraphSettings(BaseModel):
    """Bounds on a dataset. Launches that execute the same opcodes count as one kernel."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_kernels: PositiveInt
    launches_per_kernel: PositiveInt  # with distinct graphs; launches that repeat one of these are kept too
    max_nodes: int = Field(ge=16)  # of a folded graph; a larger one is sampled
    rounds: PositiveInt = 3  # of folding, and so the most layers that an encoder can have


class _KeptGraphs:
    """Keeps each kernel's behaviours with the lowest digests: a fair draw that needs no second pass."""

    def __init__(self, settings: GraphSettings) -> None:
        self._settings = settings
        self._kernels: dict[frozenset[str], dict[str, FoldedGraph]] = {}

    def offer(self, summary: Summary) -> None:
        settings, code = self._settings, frozenset(summary.opcode_counts)
        if code not in self._kernels and len(self._kernels) == settings.max_kernels:
            return
        kept = self._kernels.setdefault(code, {})
        if summary.behaviour in kept:
            return
        if len(kept) == settings.launches_per_kernel:
            if summary.behaviour > max(kept):
                return
            del kept[max(kept)]
        graph = build_graph(summary.representative, read_values(summary.header))
        if len(graph):
            kept[summary.behaviour] = fold(graph, settings.rounds).thinned(settings.max_nodes)

    def by_behaviour(self) -> dict[str, FoldedGraph]:
        return {behaviour: graph for kept in self._kernels.values() for behaviour, graph in kept.items()}


def _facts_in_order(workload: Workload, gpu: Gpu, graphs: _KeptGraphs, jobs: int | None) -> Iterator[Facts]:
    """An archive may hold its launches in any order, so those that come early wait for their turn."""
    waiting: dict[int, Facts] = {}
    turn = 1
    for number, summary in workload.map(partial(summarise, sm_count=gpu.sm_count), jobs=jobs):
        graphs.offer(summary)
        waiting[number] = Facts.of(summary)
        while turn in waiting:
            yield waiting.pop(turn)
            turn += 1


def collect(
    name: str, workload: Workload, settings: GraphSettings, gpu: Gpu, jobs: int | None = None
) -> Dataset:
    """The dataset of a workload, with its launches counted as they would run on `gpu`."""
    workload.require_whole_program()
    kept, ladder = _KeptGraphs(settings), L2Ladder(gpu.l2_bytes, len(workload))
    rows = bytearray()
    behaviours: list[str] = []
    firsts: dict[str, tuple[int, str]] = {}
    with progress(f"Building the graphs of {name}", len(workload)) as advance:
        for row, facts in enumerate(_facts_in_order(workload, gpu, kept, jobs)):
            advance(1)
            ladder.run(row, facts)
            rows += facts.row
            behaviours.append(facts.behaviour)
            firsts.setdefault(facts.behaviour, (row + 1, facts.name))
    counts = LaunchCounts(gpu, np.frombuffer(rows, FACTS), ladder.traffic, ladder.dram_traffic)
    folded = kept.by_behaviour()
    keys = np.array([firsts[behaviour][0] if behaviour in folded else 0 for behaviour in behaviours])
    graphs: dict[int, Graph | FoldedGraph] = {
        key: folded[behaviour] for behaviour, (key, _) in firsts.items() if behaviour in folded
    }
    kept_rows = np.flatnonzero(keys)
    return Dataset(
        workload=name,
        traces_digest=text_digest(*(digest.tobytes().hex() for digest in counts.facts["digest"])),
        launch_count=len(workload),
        graphs=graphs,
        kernel_names={key: kernel for key, kernel in firsts.values() if key in graphs},
        launches=kept_rows + 1,
        graph_keys=keys[kept_rows],
        counts=counts.take(kept_rows),
    )
