"""Read the application directories of HyFiSS's tracer, presenting each launch as an Accel-Sim trace.

Those traces hold no shared-memory addresses, so such accesses are given conflict-free ones. Predicate
registers are dropped, as Accel-Sim's tracer drops them.
"""

import re
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, starmap
from pathlib import Path

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text, text_digest
from gcl_sampler.traces.header import Header, parse_header
from gcl_sampler.traces.hyfiss_layout import (
    LaunchFiles,
    SassLine,
    block_steps,
    in_turns,
    numbered_lines,
    parse_access,
    split_launch,
)
from gcl_sampler.traces.records import ZERO_REGISTER, Instruction, Records
from gcl_sampler.traces.storage import path_identity
from gcl_sampler.traces.workload import Workload
from gcl_sampler.traces.writing import trace_text

MAX_CONFIG_BYTES = 256 << 20
# The tracer does not record the binary version, and HyFiSS models Volta.
_BINARY_VERSION = 70
_MAX_SOURCES = 4
_RECORDED = frozenset({"LDG", "STG", "LDL", "STL", "LDGSTS", "ATOMG", "RED"})
_SHARED = frozenset({"LDS", "STS", "ATOMS", "LDSM"})
_GENERIC = frozenset({"LD", "ST", "ATOM"})
_SETTING = re.compile(r"-kernel_(\d{1,9})_(\w+)\s*(.*)", re.IGNORECASE)
_REGISTER = re.compile(r"\[?R(\d{1,3})\]?")
_OPCODE = re.compile(r"[A-Z][\w.]*", re.ASCII)


def application_directory(path: Path) -> Path | None:
    """The directory that holds configs/app.config, given it, its configs/ or that file."""
    candidates = {"configs": path.parent, "app.config": path.parent.parent}
    return next((root for root in (path, candidates.get(path.name)) if root and _has_configs(root)), None)


def _has_configs(root: Path) -> bool:
    return (root / "configs" / "app.config").is_file()


def recognises(path: Path) -> bool:
    return application_directory(path.absolute()) is not None


def open_traces(path: Path) -> Workload:
    root = application_directory(path.absolute())
    if root is None:
        raise InputError("has no configs/app.config, so it is not HyFiSS's trace directory.", path)
    headers = _read_headers(root / "configs" / "app.config")
    instructions = _read_instructions(root / "configs" / "instn.config")
    launches = [
        HyfissLaunch(LaunchFiles(root, number), header, tuple(instructions[number].values()))
        for number, header in enumerate(headers, 1)
    ]
    remarks = []
    if any(launch.header.block_warps > 1 and launch.files.lost_flat_files for launch in launches):
        remarks.append(
            f"note: {root} has only split traces, which do not say which warp made each memory access. "
            "Warps are taken to advance in turns. HyFiSS's flat kernel_K.sass and kernel_K.mem are exact."
        )
    return Workload(path, launches, remarks=remarks)


@dataclass(frozen=True)
class HyfissLaunch:
    """A `TraceFile` that converts one launch of HyFiSS's to Accel-Sim text as it is read."""

    files: LaunchFiles
    header: Header
    instructions: tuple[Instruction, ...]

    @property
    def name(self) -> str:
        return str(self.files.flat_sass if self.files.has_flat else self.files.sass_directory)

    def identity(self) -> str:
        files = self.files
        flat = (path for path in (files.flat_sass, files.flat_memory) if path.exists())
        paths = chain(flat, files.sass_directory.glob("*.sass"), files.memory_directory.glob("*.mem"))
        return text_digest(self.header, self.instructions, *sorted(map(path_identity, paths)))

    def chunks(self) -> Iterator[bytes]:
        if not self.files.has_flat:
            yield from self._text(self.files, in_arrival_order=False)
            return
        with tempfile.TemporaryDirectory(prefix="gcl-sampler-") as directory:
            split = replace(self.files, root=Path(directory))
            split_launch(self.files, split, self.header.block_count, self.header.block_warps)
            try:
                yield from self._text(split, in_arrival_order=True)
            except InputError as error:
                # The split files are ours, and the flat one is a single line.
                raise InputError(error.cause, self.files.flat_sass, 1) from None

    def _text(self, files: LaunchFiles, in_arrival_order: bool) -> Iterator[bytes]:
        index_of_pc = {instruction.pc: index for index, instruction in enumerate(self.instructions)}

        def block_records(block: int, steps: list[SassLine]) -> Records:
            if not in_arrival_order:
                steps = in_turns(steps)
            return self._block(block, steps, _Accesses(files.memory(block), self.header), index_of_pc)

        return trace_text(self.header, starmap(block_records, enumerate(block_steps(files, self.header))))

    def _block(
        self, block: int, steps: list[SassLine], accesses: "_Accesses", index_of_pc: Mapping[int, int]
    ) -> Records:
        """The records of one block, from its `steps` in the order in which they reached memory."""
        first_warp = block * self.header.block_warps
        warps: list[list[tuple[SassLine, list[int]]]] = [[] for _ in range(self.header.block_warps)]
        for step in steps:
            if step.pc not in index_of_pc:
                raise InputError(f"instn.config has no instruction at {step.pc:x}.", step.path, step.line)
            instruction = self.instructions[index_of_pc[step.pc]]
            addresses = accesses.take(instruction, step.mask) if instruction.width and step.mask else []
            if addresses is None:
                cause = f"the memory trace lacks an access of the {instruction.opcode} at {step.pc:x}."
                raise InputError(cause, step.path, step.line)
            warps[step.warp - first_warp].append((step, addresses))
        rows = []
        for warp, records in enumerate(warps, first_warp):
            records.sort(key=lambda record: record[0].line)
            rows.append([(index_of_pc[step.pc], step.mask, addresses) for step, addresses in records])
            if not records or self._lanes_left_running(rows[-1]):
                last = records[-1][0] if records else steps[-1]
                raise InputError(f"warp {warp:,} never exits: the trace is cut short.", last.path, last.line)
        accesses.require_all_taken()
        return _as_records(self.instructions, block, rows)

    def _lanes_left_running(self, rows: list[tuple[int, int, list[int]]]) -> int:
        running = 0
        for index, mask, _ in rows:
            running = (
                running & ~mask if self.instructions[index].opcode.startswith("EXIT") else running | mask
            )
        return running


class _Accesses:
    """A block's .mem file. It names no warps, but lists accesses in the order of their arrival."""

    def __init__(self, path: Path, header: Header) -> None:
        self._path = path
        self._shared_base = header.shared_base
        self._waiting: defaultdict[tuple[int, int], deque[tuple[int, list[int]]]] = defaultdict(deque)
        for number, line in numbered_lines(path) if path.exists() else ():
            access = parse_access(line, path, number)
            if access.mask:
                self._waiting[access.pc, access.mask].append((number, access.addresses))

    def take(self, instruction: Instruction, mask: int) -> list[int] | None:
        """The addresses of this instruction's next access, or None if they should be here and are not.

        An access that the tracer does not record gets conflict-free addresses in shared memory.
        """
        if waiting := self._waiting.get((instruction.pc, mask)):
            return waiting.popleft()[1]
        if instruction.opcode.partition(".")[0] in _RECORDED:
            return None
        return [
            self._shared_base + lane * instruction.width for lane in range(WARP_LANES) if mask >> lane & 1
        ]

    def require_all_taken(self) -> None:
        if left := [waiting[0][0] for waiting in self._waiting.values() if waiting]:
            raise InputError(
                "an access in the memory trace belongs to no executed instruction.", self._path, min(left)
            )


def _as_records(
    instructions: tuple[Instruction, ...], block: int, warps: list[list[tuple[int, int, list[int]]]]
) -> Records:
    indices, masks, addresses = zip(*chain.from_iterable(warps), strict=True)
    return Records(
        instructions=instructions,
        warp_block=np.full(len(warps), block, np.int64),
        warp_index=np.arange(len(warps), dtype=np.int32),
        warp_offsets=np.cumsum([0, *map(len, warps)]),
        instruction=np.array(indices, np.uint32),
        mask=np.array(masks, np.uint32),
        address_offsets=np.cumsum([0, *map(len, addresses)]),
        addresses=np.fromiter(chain.from_iterable(addresses), np.uint64),
    )


def config_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A config's numbered settings. HyFiSS skips any line that holds a `#`."""
    for number, line in enumerate(read_text(path, MAX_CONFIG_BYTES).split("\n"), 1):
        if "#" not in line and line.strip():
            yield number, line.strip()


def _read_headers(path: Path) -> list[Header]:
    settings: defaultdict[int, dict[str, tuple[int, str]]] = defaultdict(dict)
    count = 0
    for number, line in config_lines(path):
        if match := _SETTING.fullmatch(line):
            if settings[int(match[1])].setdefault(match[2].lower(), (number, match[3]))[1] != match[3]:
                raise InputError(f"sets {line.split()[0][:60]} twice, with different values.", path, number)
        elif line.lower().startswith("-app_kernels_id"):
            count = len(re.findall(r"\d+", line))
    # A tracer that stops at its launch limit may not get to write the list of ids.
    count = max(count, *settings, 0)
    if count == 0:
        raise InputError("describes no launches.", path, 1)
    return [_header(launch, settings[launch], path) for launch in range(1, count + 1)]


def _header(launch: int, settings: Mapping[str, tuple[int, str]], path: Path) -> Header:
    def setting(field: str, default: str | None = None) -> tuple[int, str]:
        if field not in settings and default is None:
            raise InputError(f"does not set -kernel_{launch}_{field}.", path)
        return settings.get(field, (1, default or ""))

    def dimensions(prefix: str) -> tuple[int, str]:
        return setting(f"{prefix}_x")[0], ",".join(setting(f"{prefix}_{axis}")[1] for axis in "xyz")

    def address(field: str) -> tuple[int, str]:
        line, text = setting(field, "0")
        return line, f"{int(text):x}" if re.fullmatch(r"[0-9]{1,20}", text) else text

    lines = {
        "kernel name": setting("kernel_name"),
        "kernel id": (1, str(launch)),
        "grid dim": dimensions("grid_dim"),
        "block dim": dimensions("tb_dim"),
        "shmem": setting("shared_mem_bytes"),
        "nregs": setting("num_registers"),
        "binary version": (1, str(_BINARY_VERSION)),
        "cuda stream id": setting("cuda_stream_id", "0"),
        "shmem base_addr": address("shmem_base_addr"),
        "local mem base_addr": address("local_base_addr"),
    }
    return parse_header(((line, f"-{key} = {text}") for key, (line, text) in lines.items()), str(path))


def _read_instructions(path: Path) -> defaultdict[int, dict[int, Instruction]]:
    instructions: defaultdict[int, dict[int, Instruction]] = defaultdict(dict)
    for number, line in config_lines(path):
        try:
            launch, *words = line.split()
            instruction = _instruction(words)
            instructions[int(launch)][instruction.pc] = instruction
        except (ValueError, IndexError):
            cause = f"{line[:60]!r} is not `launch pc opcode destinations sources`."
            raise InputError(cause, path, number) from None
    return instructions


def _instruction(words: list[str]) -> Instruction:
    pc, opcode, destination_count, *operands = (word for word in words if not word.startswith("@"))
    count = int(destination_count)
    destinations, source_count, sources = operands[:count], operands[count], operands[count + 1 :]
    if len(sources) != int(source_count) or not _OPCODE.fullmatch(opcode) or not 0 <= int(pc, 16) < 1 << 32:
        raise ValueError(words)
    # A store lists its address as a destination.
    addresses = [operand for operand in destinations if operand.startswith("[")]
    written = _registers([operand for operand in destinations if operand not in addresses])
    return Instruction(
        int(pc, 16), opcode, written, _registers(addresses + sources)[:_MAX_SOURCES], _width(opcode)
    )


def _registers(operands: list[str]) -> tuple[int, ...]:
    matches = map(_REGISTER.fullmatch, operands)
    return tuple(min(int(match[1]), ZERO_REGISTER) for match in matches if match)


def _width(opcode: str) -> int:
    """The bytes that each lane accesses, by the opcode's modifiers, or 0 if it accesses no memory."""
    base, *modifiers = opcode.split(".")
    if base not in _RECORDED | _SHARED | _GENERIC:
        return 0
    bits = (int(match[1]) for modifier in modifiers if (match := re.fullmatch(r"U?(\d{1,3})", modifier)))
    return max(1, next(bits, 32) // 8)
