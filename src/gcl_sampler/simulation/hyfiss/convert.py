"""Write a launch as a one-launch application directory for HyFiSS.

Stock traces name no SMs, so blocks are dealt round-robin; HyFiSS then times SM 0, which has the most.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.traces import Header, Instruction, Records
from gcl_sampler.traces.hyfiss_layout import ALL_LANES, LaunchFiles
from gcl_sampler.traces.records import UNIFORM_REGISTERS

_MAX_SOURCES = 4
_INSTRUCTION_BYTES = 16
_CACHED = frozenset({"LDG", "STG", "LDL", "STL", "LDGSTS", "LD", "ST", "ATOM", "ATOMG", "RED"})
_STORES = frozenset({"STG", "STL", "STS", "ST", "RED"})


class _Program:
    """The static instructions by PC. HyFiSS knows one for each PC, but called functions reuse PCs."""

    def __init__(self) -> None:
        self.pcs: dict[Instruction, int] = {}
        self._taken: set[int] = set()
        self._highest = 0

    def pc(self, instruction: Instruction) -> int:
        if instruction not in self.pcs:
            pc = self._highest + _INSTRUCTION_BYTES if instruction.pc in self._taken else instruction.pc
            self.pcs[instruction] = pc
            self._taken.add(pc)
            self._highest = max(self._highest, pc)
        return self.pcs[instruction]


def write_application(root: Path, header: Header, batches: Iterable[Records], sm_count: int) -> None:
    files, program = LaunchFiles(root, 1), _Program()
    files.make_directories()
    for records in batches:
        _write_blocks(files, header, records, [program.pc(each) for each in records.instructions])
    configs = {
        "app.config": _application_lines(header),
        "issue.config": _placement_lines(header.block_count, sm_count),
        "instn.config": (f"1 {pc:x} {_instruction_text(each)}" for each, pc in program.pcs.items()),
    }
    (root / "configs").mkdir()
    for name, lines in configs.items():
        (root / "configs" / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write_blocks(files: LaunchFiles, header: Header, records: Records, pcs: list[int]) -> None:
    lengths = np.diff(records.warp_offsets)
    warps = np.repeat(records.warp_block * header.block_warps + records.warp_index, lengths)
    steps = np.arange(len(records)) - np.repeat(records.warp_offsets[:-1], lengths)
    cached = np.array([each.opcode.partition(".")[0] in _CACHED for each in records.instructions])
    accesses = cached[records.instruction] & (np.diff(records.address_offsets) > 0)
    blocks, first_warps = np.unique(records.warp_block, return_index=True)
    bounds = [*records.warp_offsets[first_warps].tolist(), len(records)]
    for block, (start, end) in zip(blocks.tolist(), pairwise(bounds), strict=True):
        # The warps of a block take turns, roughly as they would reach the caches.
        order = start + np.argsort(steps[start:end], kind="stable")
        columns = (records.instruction[order].tolist(), records.mask[order].tolist(), warps[order].tolist())
        sass = (
            f"{pcs[index]:x} {'!' if mask == ALL_LANES else f'{mask:x}'} {warp}\n"
            for index, mask, warp in zip(*columns, strict=True)
        )
        files.sass(block).write_text("".join(sass), encoding="utf-8")
        if memory := [_access_line(records, row, steps[row], pcs) for row in order[accesses[order]].tolist()]:
            files.memory(block).write_text("".join(memory), encoding="utf-8")


def _access_line(records: Records, row: int, time: int, pcs: list[int]) -> str:
    index, mask = records.instruction[row], int(records.mask[row])
    active = records.addresses[records.address_offsets[row] : records.address_offsets[row + 1]].tolist()
    # An inactive lane repeats the address before it.
    active_so_far = accumulate(mask >> lane & 1 for lane in range(WARP_LANES))
    lanes = [active[max(0, count - 1)] for count in active_so_far]
    runs = [f"{stride}:{len(list(run))}" for stride, run in groupby(b - a for a, b in pairwise(lanes))]
    opcode = records.instructions[index].opcode
    return f"{pcs[index]:x} {opcode} {mask:x} {time:x} 1 {lanes[0]:#x} {len(runs):x} {' '.join(runs)} \n"


def _instruction_text(instruction: Instruction) -> str:
    destinations, sources = (
        [f"R{register % UNIFORM_REGISTERS}" for register in registers]
        for registers in (instruction.destinations[:1], instruction.sources)
    )
    if instruction.opcode.partition(".")[0] in _STORES and sources and not destinations:
        destinations = [f"[{sources.pop(0)}]"]
    sources = sources[:_MAX_SOURCES]
    return " ".join([instruction.opcode, str(len(destinations)), *destinations, str(len(sources)), *sources])


def _application_lines(header: Header) -> Iterator[str]:
    settings = {
        # HyFiSS finds its settings anywhere in a line, so the user's text stays out of this file.
        "kernel_name": "sample",
        "num_registers": header.registers,
        "shared_mem_bytes": header.shared_bytes,
        "grid_size": header.block_count,
        "block_size": header.block_threads,
        "cuda_stream_id": 0,
        **{f"grid_dim_{axis}": size for axis, size in zip("xyz", header.grid, strict=True)},
        **{f"tb_dim_{axis}": size for axis, size in zip("xyz", header.block, strict=True)},
        "shmem_base_addr": header.shared_base,
        "local_base_addr": header.local_base,
    }
    yield from (f"-kernel_1_{field} {value}" for field, value in settings.items())
    yield "-app_kernels_id 1"
    yield "-device_concurrentKernels 0"


def _placement_lines(block_count: int, sm_count: int) -> Iterator[str]:
    sms = range(min(block_count, sm_count))
    yield f"-trace_issued_sms_num {len(sms)}"
    for sm in sms:
        blocks = [f"(1,{block},{block:x})," for block in range(sm, block_count, sm_count)]
        yield f"-trace_issued_sm_id_{sm} {len(blocks)},{sm},{''.join(blocks)}"
    yield f"-trace_issued_sms_vector {''.join(f'{sm},' for sm in sms)}"
