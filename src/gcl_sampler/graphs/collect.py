"""From a workload's traces to its HRG dataset, in one pass and bounded memory."""

from functools import partial

from pydantic import BaseModel, ConfigDict, PositiveInt

from gcl_sampler.graphs.build import build_graph
from gcl_sampler.graphs.dataset import Dataset, bounded
from gcl_sampler.graphs.graph import Graph
from gcl_sampler.support.console import progress
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces import Workload, summarise
from gcl_sampler.traces.values import read_values


class GraphSettings(BaseModel):
    """Launches that execute the same opcodes count as one kernel."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_kernels: PositiveInt
    launches_per_kernel: PositiveInt
    max_nodes: PositiveInt


def collect(name: str, workload: Workload, settings: GraphSettings, sm_count: int | None = None) -> Dataset:
    """Keep each kernel's behaviours with the lowest digests: a fair draw that needs no second pass."""
    workload.require_whole_program()
    kernels: dict[frozenset[str], dict[str, tuple[int, Graph]]] = {}
    digests = [""] * len(workload)
    with progress(f"Building the graphs of {name}", len(workload)) as advance:
        for number, summary in workload.map(partial(summarise, sm_count=sm_count)):
            advance(1)
            digests[number - 1] = summary.digest
            code = frozenset(summary.opcode_counts)
            if code not in kernels and len(kernels) == settings.max_kernels:
                continue
            kept = kernels.setdefault(code, {})
            if summary.behaviour in kept:
                continue
            if len(kept) == settings.launches_per_kernel:
                if summary.behaviour > max(kept):
                    continue
                del kept[max(kept)]
            graph = build_graph(summary.representative, read_values(summary.header))
            kept[summary.behaviour] = number, bounded(graph, settings.max_nodes)
    graphs = {number: graph for kept in kernels.values() for number, graph in kept.values() if len(graph)}
    return Dataset(name, text_digest(*digests), len(workload), dict(sorted(graphs.items())))
