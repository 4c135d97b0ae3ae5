import dataclasses

import numpy as np
import pytest

from gcl_sampler.graphs import build_graph, excerpt
from gcl_sampler.graphs.graph import Column, Kind, Pattern
from gcl_sampler.traces import Instruction
from gcl_sampler.traces.values import ValueStatistics
from tests.graphs.programs import ALL_LANES, BASE, irregular, loop, loop_warp, records_of

UNIT = [BASE + 4 * lane for lane in range(32)]


def assert_same(first, second):
    assert first.opcodes == second.opcodes
    np.testing.assert_array_equal(first.features, second.features)
    np.testing.assert_array_equal(first.sources, second.sources)


def test_a_read_links_to_the_latest_write_of_its_register_or_address():
    warp = [
        (Instruction(0x00, "MOV", (1,)), ALL_LANES, []),
        (Instruction(0x10, "IADD3", (1,), (1, 255, 7)), ALL_LANES, []),
        (Instruction(0x20, "STG.E", (), (7, 1), 4), ALL_LANES, UNIT),
        (Instruction(0x30, "LDG.E", (2,), (7,), 4), ALL_LANES, UNIT),
    ]
    piece = excerpt(build_graph(records_of([warp])))
    assert [(node.label, node.kind, node.step) for node in piece.nodes] == [
        ("MOV", "instruction", 0),
        ("register", "variable", 0),
        ("input", "variable", 1),
        ("IADD3", "instruction", 1),
        ("register", "variable", 1),
        ("contiguous access", "pseudo", 2),
        ("STG.E", "instruction", 2),
        ("memory", "variable", 2),
        ("contiguous access", "pseudo", 3),
        ("LDG.E", "instruction", 3),
        ("register", "variable", 3),
    ]
    by_relation = {
        "control": [(0, 3), (3, 6), (6, 9)],
        "left": [(1, 3), (2, 5), (5, 6), (2, 8), (8, 9)],
        "right": [(2, 3), (4, 6), (7, 8)],
        "destination": [(0, 1), (3, 4), (6, 7), (9, 10)],
    }
    assert set(piece.edges) == {
        (*edge, relation) for relation, edges in by_relation.items() for edge in edges
    }


@pytest.mark.parametrize(
    ("opcode", "offsets", "pattern", "sectors", "lines", "conflicts"),
    [
        ("LDG.E", [0] * 32, Pattern.UNIFORM, 1, 1, 0),
        ("LDG.E", range(0, 128, 4), Pattern.CONTIGUOUS, 4, 1, 0),
        ("LDG.E", range(16, 144, 4), Pattern.CONTIGUOUS, 5, 2, 0),
        ("LDG.E", range(4096, 0, -128), Pattern.STRIDED, 32, 32, 0),
        ("LDG.E", [0, 512, 4, 516] * 8, Pattern.IRREGULAR, 2, 2, 0),
        ("LDG.E", range(0, 400, 4), Pattern.CONTIGUOUS, 4, 1, 0),
        ("LDS", [8] * 32, Pattern.UNIFORM, 0, 0, 1),
        ("LDS", range(0, 4096, 128), Pattern.STRIDED, 0, 0, 32),
        ("LDS", range(0, 132 * 32, 132), Pattern.STRIDED, 0, 0, 1),
    ],
)
def test_a_reference_counts_sectors_lines_and_bank_conflicts(
    opcode, offsets, pattern, sectors, lines, conflicts
):
    step = (Instruction(0, opcode, (1,), (2,), 4), ALL_LANES, [BASE + offset for offset in offsets])
    features = build_graph(records_of([[step]])).features
    (reference,) = features[features[:, Column.KIND] == Kind.REFERENCE]
    level = {0: 0, 1: 1, 2: 3, 4: 5, 5: 6, 32: 11}
    found = reference[[Column.PATTERN, Column.SECTORS, Column.LINES, Column.CONFLICTS]].tolist()
    assert found == [pattern, level[sectors], level[lines], level[conflicts]]


def test_addresses_and_register_numbers_leave_no_mark():
    moved = loop("horner", base=BASE + (6 << 20), rename=lambda register: 90 - register)
    assert_same(build_graph(moved), build_graph(loop("horner")))


def test_code_that_only_other_blocks_ran_moves_no_position():
    records = loop()
    longer = dataclasses.replace(records, instructions=(*records.instructions, Instruction(0x9000, "BRA")))
    assert_same(build_graph(longer), build_graph(records))


def test_uniform_registers_leave_no_mark():
    def add(*sources):
        return build_graph(records_of([[(Instruction(0, "IADD3", (1,), sources), ALL_LANES, [])]]))

    assert_same(add(256 + 4, 3), add(3))


def test_equal_warps_are_built_once_and_counted():
    warps = [loop_warp(base=BASE + 4096 * warp) for warp in range(3)] + [[], loop_warp(lanes=5)]
    graph = build_graph(records_of(warps))
    assert graph.warp_counts.tolist() == [3, 1]
    assert np.add.reduceat(graph.node_weights(), graph.warp_offsets[:-1]) == pytest.approx([0.75, 0.25])


def test_values_reach_the_variables_of_their_instruction_in_octaves():
    graph = build_graph(loop(trips=1), {0x10: ValueStatistics(1023, 0, -3, -7, 0, 1, 15, 2e30)})
    (marked,) = np.flatnonzero(graph.features[:, Column.VALUES])
    producer = graph.features[graph.sources[marked, -1]]
    assert graph.opcodes[producer[Column.OPCODE] - 1] == "IMAD.WIDE"
    assert graph.values.tolist() == [[10, 0, -2, -3, 0, 1, 4, 32]]
    assert_same(graph.without_values(), build_graph(loop(trips=1)))


def test_chosen_warps_are_the_graph_of_those_warps():
    warps = [loop_warp(trips=2), loop_warp(lanes=3), loop_warp(stride=128)]
    assert_same(
        build_graph(records_of(warps)).with_warps([2, 1], 1000), build_graph(records_of(warps[:0:-1]))
    )


def test_an_excerpt_has_the_instructions_asked_for():
    piece = excerpt(build_graph(irregular(0, warps=3, length=50)), instructions=7)
    assert [node.step for node in piece.nodes if node.kind == "instruction"] == list(range(7))
    assert all(0 <= edge.source < edge.target < len(piece.nodes) for edge in piece.edges)


@pytest.mark.parametrize("column", ["warp_offsets", "instruction", "address_offsets"])
def test_columns_that_point_past_each_other_are_refused(column):
    records = loop()
    with pytest.raises(ValueError, match="record"):
        build_graph(dataclasses.replace(records, **{column: getattr(records, column) + 1000}))


def test_an_instruction_knows_how_far_back_its_operands_are_and_how_many_loads_it_waits_with():
    loads = [(Instruction(16 * n, "LDG.E", (n,), (9,), 4), ALL_LANES, UNIT) for n in range(4)]
    uses = [
        (Instruction(64 + 16 * n, "FADD", (8,), sources), ALL_LANES, [])
        for n, sources in enumerate([(0,), (1, 8), (7,)])
    ]
    features = build_graph(records_of([loads + uses])).features
    last = features[features[:, Column.KIND] == Kind.INSTRUCTION][4:]
    # Level 3 stands for three or four.
    assert last[:, [Column.DISTANCE, Column.IN_FLIGHT]].tolist() == [[3, 3], [1, 0], [0, 0]]


@pytest.mark.parametrize(("stride", "alignment"), [(4, 0), (128, 1), (384, 1), (1024, 4), (1 << 20, 6)])
def test_an_access_knows_the_power_of_two_in_its_stride(stride, alignment):
    assert build_graph(loop(stride=stride)).features[:, Column.ALIGNMENT].max() == alignment
