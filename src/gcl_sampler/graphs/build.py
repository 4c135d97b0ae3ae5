"""From a launch's records to its graph."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _graphs
from gcl_sampler.graphs.graph import NO_NODE, OPERANDS, POSITIONS, STATISTICS, Graph
from gcl_sampler.graphs.opcodes import split_opcode
from gcl_sampler.traces.records import UNIFORM_REGISTERS, ZERO_REGISTER, Instruction, Records
from gcl_sampler.traces.values import ValueStatistics

# The table's rows are StaticInstruction in _native/graphs/graph.hpp.
_TABLE_COLUMNS = 8 + OPERANDS
_VALUES_COLUMN = 6
_MAX_OCTAVE = 32


def build_graph(records: Records, values: Mapping[int, ValueStatistics] | None = None) -> Graph:
    """The graph of these warps. `values` holds statistics by PC, where the trace has them."""
    opcodes, table = _describe_code(records.instructions)
    levels = np.zeros((0, STATISTICS), np.int8)
    if values:
        table = table.copy()
        rows = [row for row, code in enumerate(records.instructions) if code.pc in values]
        statistics = np.array([values[records.instructions[row].pc] for row in rows]).reshape(-1, STATISTICS)
        levels, index = np.unique(_signed_octaves(statistics), axis=0, return_inverse=True)
        table[rows, _VALUES_COLUMN] = 1 + index
    columns = _graphs.build(
        table,
        records.warp_offsets,
        records.instruction,
        records.mask,
        records.address_offsets,
        records.addresses,
        POSITIONS,
    )
    return Graph(opcodes, levels, *columns)


def _signed_octaves(numbers: NDArray[np.float64]) -> NDArray[np.int8]:
    octaves = np.minimum(np.rint(np.log2(1 + np.abs(numbers))), _MAX_OCTAVE)
    return np.asarray(np.sign(numbers) * octaves, np.int8)


@lru_cache(maxsize=64)
def _describe_code(instructions: tuple[Instruction, ...]) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    opcodes = tuple(sorted({code.opcode for code in instructions}))
    known = {text: (1 + index, split_opcode(text)) for index, text in enumerate(opcodes)}
    rows = []
    for code in instructions:
        number, opcode = known[code.opcode]
        access = (code.width, opcode.shared, opcode.reads, opcode.writes)
        registers = (*_operands(code.destinations, 1), *_operands(code.sources, OPERANDS))
        rows.append((number, code.pc % (1 << 63), *access, 0, *registers))
    return opcodes, np.array(rows, np.int64).reshape(-1, _TABLE_COLUMNS)


def _operands(registers: tuple[int, ...], count: int) -> list[int]:
    # Most tracers omit uniform registers, and a launch must look the same whichever recorded it.
    named = [NO_NODE if name == ZERO_REGISTER else name for name in registers if name < UNIFORM_REGISTERS]
    return (named + [NO_NODE] * count)[:count]
