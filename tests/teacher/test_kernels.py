from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.opcodes import facts_of
from gcl_sampler.support.files import text_digest
from gcl_sampler.teacher.kernels import generate_program, generated_workload
from gcl_sampler.teacher.kernels.assembler import TraceAssembler
from gcl_sampler.teacher.kernels.code import KernelCode
from gcl_sampler.teacher.kernels.execution import LaunchSize, execute
from gcl_sampler.teacher.kernels.patterns import Condition, Split, Stream, Walk
from gcl_sampler.teacher.kernels.programs import GENERATOR_VERSION
from gcl_sampler.traces import summarise

FULL = 0xFFFF_FFFF


@pytest.fixture(scope="module")
def programs():
    return [generate_program(seed) for seed in range(120)]


def small(program):
    return execute(program.code, replace(program.sizes[0], blocks=2))


def looping_load(condition=None, predicated=False):
    out = TraceAssembler("turing")
    with out.only_if(None, predicated=True):
        out.emit("EXIT")
    out.end_section()
    with out.only_if(condition, predicated):
        out.emit("LDG.E.SYS", out.value(), [], Stream("global", 0, Walk.GRID_STRIDE))
    out.end_loop(trips=2)
    out.emit("EXIT")
    out.end_section()
    return KernelCode(out.finish()[0], block_threads=64, registers=8, shared_bytes=0)


def warp(records, number):
    span = slice(*records.warp_offsets[number : number + 2])
    opcodes = [records.instructions[each].opcode for each in records.instruction[span]]
    return list(zip(opcodes, records.mask[span].tolist(), strict=True))


def test_a_grid_stride_loop_with_a_ragged_end_gives_the_records_worked_out_by_hand():
    records = execute(looping_load(), LaunchSize(blocks=1, idle_threads=28))
    assert warp(records, 1) == [("MOV", FULL), ("EXIT", FULL - 15), *[("LDG.E.SYS", 15)] * 2, ("EXIT", 15)]
    elements = (records.addresses - records.addresses[0]) // 4
    assert elements.tolist() == [*range(32), *range(64, 96), *range(32, 36), *range(96, 100)]


@pytest.mark.parametrize(("predicated", "loads"), [(False, []), (True, [("LDG.E.SYS", 0)] * 2)])
def test_a_warp_jumps_over_a_branch_but_issues_a_predicated_instruction(predicated, loads):
    records = execute(looping_load(Condition(Split.LEADERS, count=3), predicated), LaunchSize(blocks=1))
    assert warp(records, 0)[2:-1] == [("LDG.E.SYS", 7)] * 2
    assert warp(records, 1)[2:-1] == loads


def test_launches_share_addresses_only_if_they_share_buffers():
    first, again, fresh = (
        set(execute(looping_load(), LaunchSize(2, buffers=buffers)).addresses) for buffers in (0, 0, 1)
    )
    assert first == again
    assert not first & fresh


def test_a_register_is_reused_only_after_its_last_reader():
    out = TraceAssembler("turing")
    kept, first = out.compute("S2R", kept=True), out.compute("S2R")
    out.compute("LDG.E.128.SYS", out.compute("IADD3", first, kept), words=4)
    out.end_section()
    sections, registers = out.finish()
    code = [statement.instruction for statement in sections[0].loops[0].statements]
    assert [(*each.destinations, *each.sources) for each in code] == [(1,), (0,), (2,), (2, 2, 0), (4, 2)]
    assert registers == 8


def test_a_seed_gives_the_traces_that_stored_labels_were_made_from():
    """If this fails because the generator was changed, raise GENERATOR_VERSION."""
    digests = [summarise(generated_workload(seed).launch(4)).digest for seed in range(12)]
    assert (GENERATOR_VERSION, text_digest(digests)) == (1, "5a69e9a7c34067def4d8ee24e1200e5e")


def test_kernels_are_distinct_and_cover_every_kind_of_instruction(programs):
    codes = {small(program).instructions for program in programs}
    assert len(codes) == len(programs)
    kinds = {facts_of(instruction.opcode).kind for code in codes for instruction in code}
    assert len(kinds) == 16
    assert "other" not in kinds


def test_every_kernel_fits_its_gpu_and_all_warps_of_a_block_meet_at_each_barrier(programs):
    for program in programs:
        code, records = program.code, small(program)
        assert code.registers * code.block_threads <= PRESETS[program.generation].registers_per_sm
        is_barrier = np.array([each.opcode.startswith("BAR") for each in records.instructions])
        barriers = np.add.reduceat(is_barrier[records.instruction].astype(int), records.warp_offsets[:-1])
        assert not np.ptp(barriers.reshape(2, -1), axis=1).any()


def test_launches_range_from_one_block_to_several_waves(programs):
    waves = []
    for program in programs:
        gpu, code = PRESETS[program.generation], program.code
        resident = gpu.resident_blocks(code.block_threads, code.registers, code.shared_bytes)
        waves += [size.blocks / (resident * gpu.sm_count * program.scale) for size in program.sizes]
    assert any(size.blocks == 1 for program in programs for size in program.sizes)
    assert np.mean(np.array(waves) > 2) > 0.05
