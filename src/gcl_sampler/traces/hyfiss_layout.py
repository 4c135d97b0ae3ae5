"""Where HyFiSS's tracer puts things, and the lines of its per-block files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, count, pairwise
from pathlib import Path
from typing import NamedTuple

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import CHUNK_BYTES
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.storage import read_errors_about

ALL_LANES = (1 << WARP_LANES) - 1
CONFIG_NAMES = ("app.config", "issue.config", "instn.config")
MAX_LINE_BYTES = 1 << 12
_SPLIT_BUFFER_LINES = 1 << 20
_RUN = re.compile(r"(-?\d{1,20}):(\d{1,2})")


@dataclass(frozen=True)
class LaunchFiles:
    """Launch `number` of the application directory `root`, as traced (flat) or split by block."""

    root: Path
    number: int

    @property
    def sass_directory(self) -> Path:
        return self.root / "sass_traces" / f"kernel-{self.number}"

    @property
    def memory_directory(self) -> Path:
        return self.root / "memory_traces" / f"kernel-{self.number}"

    @property
    def flat_sass(self) -> Path:
        return self.root / "sass_traces" / f"kernel_{self.number}.sass"

    @property
    def flat_memory(self) -> Path:
        return self.root / "memory_traces" / f"kernel_{self.number}.mem"

    @property
    def is_flat(self) -> bool:
        return not self.sass_directory.is_dir() and self.flat_sass.is_file()

    @property
    def has_flat(self) -> bool:
        """Whether the tracer's own flat files are there. Only they keep the order of the accesses."""
        return self.flat_sass.is_file() and (
            self.flat_memory.is_file() or not any(self.memory_directory.glob("*.mem"))
        )

    @property
    def lost_flat_files(self) -> bool:
        return not self.has_flat and any(self.memory_directory.glob("*.mem"))

    def sass(self, block: int) -> Path:
        return self.sass_directory / f"kernel_{self.number}_block_{block}.sass"

    def memory(self, block: int) -> Path:
        return self.memory_directory / f"kernel_{self.number}_block_{block}.mem"

    def make_directories(self) -> None:
        self.sass_directory.mkdir(parents=True)
        self.memory_directory.mkdir(parents=True)


class MemoryLine(NamedTuple):
    pc: int
    mask: int
    addresses: list[int]  # of the active lanes


class SassLine(NamedTuple):
    """One line of a .sass file. `warp` counts through the whole grid."""

    pc: int
    mask: int
    warp: int
    path: Path
    line: int


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    with read_errors_about(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise InputError(f"a line is beyond the limit of {MAX_LINE_BYTES:,} bytes.", path, number)
            if stripped := line.strip():
                yield number, stripped


def parse_mask(text: str) -> int:
    mask = ALL_LANES if text == "!" else int(text, 16)
    if not 0 <= mask <= ALL_LANES:
        raise ValueError(text)
    return mask


def parse_access(line: str, path: Path, number: int) -> MemoryLine:
    """One line of a .mem file. Of LDGSTS's two groups of addresses, the last is the global one."""
    try:
        pc, _opcode, mask_text, _time, groups, *rest = line.split()
        mask = parse_mask(mask_text)
        lanes: list[int] = []
        for _ in range(int(groups)):
            run_count = int(rest[1], 16)
            steps = [step for run in rest[2 : 2 + run_count] for step in _steps(run)]
            lanes, rest = list(accumulate(steps, initial=int(rest[0], 16))), rest[2 + run_count :]
        if rest or len(lanes) != WARP_LANES:
            raise ValueError(line)
        active = [address % (1 << 64) for lane, address in enumerate(lanes) if mask >> lane & 1]
        return MemoryLine(int(pc, 16), mask, active)
    except (ValueError, IndexError):
        raise InputError(f"{line[:60]!r} is not a memory access of 32 lanes.", path, number) from None


def _steps(run: str) -> list[int]:
    if not (match := _RUN.fullmatch(run)):
        raise ValueError(run)
    return [int(match[1])] * int(match[2])


def block_steps(files: LaunchFiles, header: Header) -> Iterator[list[SassLine]]:
    """The steps of each block in turn, from a launch that is split."""
    # The splitter files warp w under block w × 32 / threads, which is wrong if blocks end in a partial warp.
    last_file = (header.block_count * header.block_warps - 1) * WARP_LANES // header.block_threads
    misfiled = last_file >= header.block_count and files.sass(last_file).is_file()
    threads = header.block_threads if misfiled else header.block_warps * WARP_LANES

    def file_of(warp: int) -> int:
        return warp * WARP_LANES // threads

    for block in range(header.block_count):
        warps, steps = range(block * header.block_warps, (block + 1) * header.block_warps), []
        for number in sorted(set(map(file_of, warps))):
            for step in _read_steps(files.sass(number)):
                if file_of(step.warp) != number:
                    raise InputError(f"warp {step.warp} is not in block {number:,}.", step.path, step.line)
                if step.warp in warps:
                    steps.append(step)
        if not steps:
            cause = f"block {block:,} of {header.block_count:,} has no instructions."
            raise InputError(cause, files.sass(file_of(warps[0])), 1)
        yield steps


def _read_steps(path: Path) -> Iterator[SassLine]:
    for number, line in numbered_lines(path) if path.is_file() else ():
        try:
            pc, mask, warp = line.split()
            yield SassLine(int(pc, 16), parse_mask(mask), int(warp), path, number)
        except ValueError:
            raise InputError(f"{line[:60]!r} is not `pc mask warp`.", path, number) from None


def in_turns(steps: list[SassLine]) -> list[SassLine]:
    """The likeliest order of arrival, if the splitter has sorted the steps by warp; otherwise as they are.

    Every warp is taken to run an instruction once before any warp runs it again.
    """
    if any(first.warp > second.warp for first, second in pairwise(steps)):
        return steps
    executions: defaultdict[tuple[int, int], Iterator[int]] = defaultdict(count)
    turns = [next(executions[step.warp, step.pc]) for step in steps]
    return [steps[place] for place in sorted(range(len(steps)), key=turns.__getitem__)]


def split_launch(flat: LaunchFiles, split: LaunchFiles, block_count: int, block_warps: int) -> None:
    """Write a flat launch as a file for each block, in bounded memory."""
    split.make_directories()
    sass = _flat_sass_lines(flat.flat_sass, block_warps)
    memory = _flat_memory_lines(flat.flat_memory) if flat.flat_memory.exists() else iter(())
    for lines, source, place in (
        (sass, flat.flat_sass, split.sass),
        (memory, flat.flat_memory, split.memory),
    ):
        waiting: defaultdict[int, list[str]] = defaultdict(list)
        for done, (block, line) in enumerate(lines, 1):
            if not 0 <= block < block_count:
                raise InputError(f"has block {block:,}, but the grid has {block_count:,} blocks.", source)
            waiting[block].append(line)
            if done % _SPLIT_BUFFER_LINES == 0:
                _append(waiting, place)
        _append(waiting, place)


def _append(waiting: dict[int, list[str]], place: Callable[[int], Path]) -> None:
    for block, lines in waiting.items():
        with place(block).open("a", encoding="utf-8") as file:
            file.writelines(lines)
    waiting.clear()


def _flat_memory_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in numbered_lines(path):
        block, access = [*line.split(maxsplit=1), ""][:2]
        parse_access(access, path, number)
        if not re.fullmatch(r"[0-9a-fA-F]{1,8}", block):
            raise InputError(f"{block[:20]!r} is not a block's index.", path, number)
        yield int(block, 16), f"{access}\n"


def _flat_sass_lines(path: Path, block_warps: int) -> Iterator[tuple[int, str]]:
    """The file is one line of `pc mask warp` triples, with the warp in hex where split files have decimal."""
    words = _words(path)
    try:
        for pc, mask, warp_text in zip(words, words, words, strict=True):
            warp = int(warp_text, 16)
            yield (
                warp // block_warps,
                f"{int(pc, 16):x} {'!' if mask == '!' else f'{parse_mask(mask):x}'} {warp}\n",
            )
    except ValueError:
        raise InputError("is cut short, or is not a sequence of `pc mask warp` in hex.", path, 1) from None


def _words(path: Path) -> Iterator[str]:
    unfinished = ""
    with read_errors_about(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        while chunk := file.read(CHUNK_BYTES):
            words = (unfinished + chunk).split()
            unfinished = "" if chunk[-1].isspace() else words.pop()[:MAX_LINE_BYTES]
            yield from words
    if unfinished:
        yield unfinished
