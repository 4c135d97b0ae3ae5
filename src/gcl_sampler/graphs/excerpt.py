"""A small piece of a launch's graph with labels that a person can read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcl_sampler.graphs.graph import NO_NODE, SLOT_RELATIONS, Column, Graph, Kind, Pattern

_NODE_CLASSES = {Kind.INSTRUCTION: "instruction", Kind.REFERENCE: "pseudo"}


class Node(NamedTuple):
    kind: str  # instruction, pseudo or variable
    label: str
    step: int  # the place, from 0, of the instruction that it belongs to


class Edge(NamedTuple):
    source: int
    target: int
    relation: str  # control, left, right or destination


@dataclass(frozen=True)
class Excerpt:
    """Nodes in program order; edges index them and point forward."""

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


def excerpt(graph: Graph, instructions: int = 10) -> Excerpt:
    """A run of the longest warp's instructions, from shortly before its first memory access."""
    if not len(graph):
        return Excerpt((), ())
    warp = graph.with_warps([int(graph.warp_sizes.argmax())], len(graph))
    kinds = warp.features[:, Column.KIND]
    is_instruction = kinds == Kind.INSTRUCTION
    is_result = warp.sources[:, -1] != NO_NODE
    # What an instruction reads is made just before it, and what it writes just after.
    steps = np.cumsum(is_instruction) - (is_instruction | is_result)
    accesses = steps[warp.features[:, Column.PATTERN] != Pattern.NONE]
    wanted = accesses[0] - instructions // 3 if len(accesses) else 0
    first = max(0, min(wanted, steps[-1] + 1 - instructions))
    start, stop = steps.searchsorted([first, first + instructions])
    features, sources = warp.window(start, stop)
    nodes = (
        Node(_NODE_CLASSES.get(Kind(row[Column.KIND]), "variable"), _label(row, graph.opcodes), step)
        for row, step in zip(features.tolist(), (steps[start:stop] - first).tolist(), strict=True)
    )
    edges = (
        Edge(int(sources[target, slot]), target, SLOT_RELATIONS[slot].name.lower())
        for target, slot in np.argwhere(sources != NO_NODE).tolist()
    )
    return Excerpt(tuple(nodes), tuple(edges))


def _label(row: list[int], opcodes: tuple[str, ...]) -> str:
    kind, pattern = Kind(row[Column.KIND]), Pattern(row[Column.PATTERN])
    if kind == Kind.INSTRUCTION:
        return opcodes[row[Column.OPCODE] - 1]
    if kind == Kind.REFERENCE:
        return f"{'no' if pattern == Pattern.NONE else pattern.name.lower()} access"
    return kind.name.lower()
