"""Read Accel-Sim's standard output into per-launch counters.

Nearly every counter is printed as a running total, so a launch's share is the difference between
consecutive statistics blocks.
"""

import codecs
import gzip
import lzma
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.errors import InputError

COLUMNS = {
    "cycles": "gpu_sim_cycle",
    "thread_instructions": "gpu_sim_insn",
    "warp_instructions": "gpgpu_n_tot_w_icount",
    "l1_accesses": "L1D_total_cache_accesses",
    "l1_misses": "L1D_total_cache_misses",
    "l2_accesses": "L2_total_cache_accesses",
    "l2_misses": "L2_total_cache_misses",
    "dram_reads": "total dram reads",
    "dram_writes": "total dram writes",
    # Scheduler cycles in which nothing was issued.
    "stall_pipeline": "Stall",
    "stall_scoreboard": "W0_Scoreboard",
    "stall_idle": "W0_Idle",
}
MAX_LINE_LENGTH = 1 << 20

_PER_LAUNCH = frozenset({"gpu_sim_cycle", "gpu_sim_insn"})
_PER_STREAM = ("Total_core_cache_", "L2_cache_stats_")
_NOT_ADDITIVE = re.compile(r"(?i)max|min(?![a-z])|avg|average|_rate|util|_uid|_id$|_time")
_COUNTER = re.compile(r"([A-Za-z][\w\[\] ]*?) *= *(-?\d{1,20})")
_OCCUPANCY = re.compile(r"gpu_occupancy *= *(\d+(?:\.\d+)?) *%")
_ISSUE_SLOT = re.compile(r"(\w+):(-?\d{1,20})")
_WRAP = 1 << 32
_TRACE_ANNOUNCEMENT = "Processing kernel "
_EXIT = "GPGPU-Sim: *** exit detected ***"
_CUT_SHORT = "the log ends before the simulator's exit line"
# These lines repeat a kernel's name or its path, which may read like a fault.
_ECHOES = ("launching kernel", "GPGPU-Sim uArch: Shader", "Header info loaded")
_FAULTS = (
    "unsupported binary version",
    "undefined instruction",
    "deadlock detected",
    "break due to reaching the maximum cycles",
    "Unknown Option",
    "Assertion",
    "terminate called",
    "ERROR **",
)


@dataclass(frozen=True)
class LoggedLaunch:
    trace_name: str
    outcome: Outcome


@dataclass(frozen=True)
class Log:
    """The launches that finished, in order, and what went wrong after them."""

    launches: tuple[LoggedLaunch, ...]
    fault: str | None
    fault_line: int | None
    launch_latency: int | None

    @property
    def cut_short(self) -> bool:
        """Whether the log just stops, with no word on why."""
        return self.fault == _CUT_SHORT


@dataclass
class _Block:
    trace_name: str
    stream: str = ""
    totals: dict[str, int] = field(default_factory=dict)
    repeated: set[str] = field(default_factory=set)
    occupancy: float | None = None

    def read(self, line: str) -> None:
        if line.startswith("kernel_stream_id"):
            self.stream = line
        elif line.startswith("Stall:"):
            self.totals.update((name, int(count)) for name, count in _ISSUE_SLOT.findall(line))
        elif counter := _COUNTER.fullmatch(line):
            name = counter[1]
            # A name that repeats belongs to one of several DRAM channels, not to the GPU.
            if name in self.totals or name in self.repeated:
                self.repeated.add(name)
                self.totals.pop(name, None)
            else:
                self.totals[name] = int(counter[2])
        elif occupancy := _OCCUPANCY.match(line):
            self.occupancy = float(occupancy[1]) / 100


class _Differences:
    """Turns running totals into each launch's share."""

    def __init__(self, keep_extras: bool | frozenset[str]) -> None:
        self._previous: dict[tuple[str, str], int] = {}
        self._keep_extras = keep_extras

    def outcome(self, block: _Block) -> Outcome:
        shares = {name: self._share(block, name) for name in block.totals}
        counters: dict[str, float] = {
            column: shares[name] for column, name in COLUMNS.items() if name in shares
        }
        if block.occupancy is not None:
            counters["occupancy"] = block.occupancy
        return Outcome(counters, {n: share for n, share in shares.items() if self._keeps(n)})

    def _keeps(self, name: str) -> bool:
        wanted = self._keep_extras
        return (wanted if isinstance(wanted, bool) else name in wanted) and not (_NOT_ADDITIVE.search(name))

    def _share(self, block: _Block, name: str) -> int:
        total = block.totals[name]
        if name in _PER_LAUNCH:
            return total
        key = (block.stream if name.startswith(_PER_STREAM) else "", name)
        share = total - self._previous.get(key, 0)
        self._previous[key] = total
        # Many totals are 32 bits wide, and long runs wrap them.
        return share if share >= 0 else share % _WRAP


def read_log(path: Path, extras: bool | Iterable[str] = False) -> Log:
    """Parse a log, plain or compressed. `extras` keeps all or the named further counters."""
    differences = _Differences(extras if isinstance(extras, bool) else frozenset(extras))
    launches: list[LoggedLaunch] = []
    announced: str | None = None
    block: _Block | None = None
    latency: int | None = None
    number = 0

    def ended(fault: str | None) -> Log:
        return Log(tuple(launches), fault, number if fault else None, latency)

    lines = enumerate(_lines(path), 1)
    for number, line in lines:
        if line.startswith("thread block") or not line:
            continue
        if line.startswith(_TRACE_ANNOUNCEMENT) or line == _EXIT:
            if block is not None:
                if "gpu_sim_cycle" not in block.totals:
                    return ended("a statistics block has no gpu_sim_cycle")
                launches.append(LoggedLaunch(block.trace_name, differences.outcome(block)))
                block = None
            if line == _EXIT:
                _refuse_second_run(path, lines)
                return ended(f"{announced} has no statistics" if announced else None)
            if announced is not None:
                raise InputError(
                    "launches ran concurrently, so the counters cannot be told apart",
                    path,
                    number,
                    hint="Simulate again with -gpgpu_concurrent_kernel_sm 0.",
                )
            announced = line.removeprefix(_TRACE_ANNOUNCEMENT).rpartition("/")[2]
        elif line.startswith("kernel_name ="):
            if announced is None:
                return ended("a statistics block belongs to no trace")
            block, announced = _Block(announced), None
        elif line.startswith("-"):
            if option := re.match(r"-gpgpu_kernel_launch_latency +(\d{1,10})\b", line):
                latency = int(option[1])
        elif not line.startswith(_ECHOES) and any(f in line for f in _FAULTS):
            return ended(line[:300])
        elif block is not None:
            block.read(line)
    return ended(_CUT_SHORT)


def _refuse_second_run(path: Path, rest: Iterator[tuple[int, str]]) -> None:
    for number, line in rest:
        if line.startswith(_TRACE_ANNOUNCEMENT):
            raise InputError("a second run starts here", path, number, "Keep one run to a log.")


def is_log(path: Path) -> bool:
    """Whether the file starts like Accel-Sim's output, perhaps after a job script's own."""
    for number, line in enumerate(_lines(path)):
        if line.startswith(("Accel-Sim [build", "GPGPU-Sim", _TRACE_ANNOUNCEMENT)):
            return True
        if number > 2000:
            break
    return False


def _lines(path: Path) -> Iterator[str]:
    try:
        with _open_text(path) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(f"a line exceeds {MAX_LINE_LENGTH:,} characters", path, number)
                yield line.strip()
    except (OSError, EOFError, lzma.LZMAError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the log: {cause}", path) from error


def _open_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    if start == b"\xfd7zXZ\0":
        return lzma.open(path, "rt", encoding="utf-8-sig", errors="replace")
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace")
