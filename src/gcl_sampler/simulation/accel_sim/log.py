"""Read Accel-Sim's standard output into per-launch counters.

Nearly every counter is printed as a running total, so a launch's share is the difference between
consecutive statistics blocks. GPGPU-Sim's PTX mode prints the same blocks, but announces no traces.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gcl_sampler.simulation.process import GrowingFile
from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Dim3
from gcl_sampler.traces.storage import DECODING_ERRORS, decompressed
from gcl_sampler.traces.workload import KernelCall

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
# Mean memory latency is printed as a running mean in whole cycles, after which comes a histogram of the
# latencies. Together they give two totals that can be summed over launches.
_MEAN_LATENCY = "averagemflatency"
_LATENCY_HISTOGRAM = "mf_lat_table:"
MEMORY_REQUESTS = "memory_requests"
MEMORY_LATENCY = "memory_latency"
_TRACE_ANNOUNCEMENT = "Processing kernel "
_START = "launching kernel"
_STATISTICS = "kernel_name ="
_DIMENSIONS = re.compile(r"-(grid|block) dim *= *\((\d{1,18}), *(\d{1,18}), *(\d{1,18})\)")
_LATENCY = re.compile(r"-gpgpu_kernel_launch_latency +(\d{1,10})\b")
_BANNERS = ("Accel-Sim [build", "GPGPU-Sim", "*** GPGPU-Sim", _TRACE_ANNOUNCEMENT)
_EXIT = "GPGPU-Sim: *** exit detected ***"
_CUT_SHORT = "the log ends before the simulator's exit line"
# These lines repeat a kernel's name or its path, which may read like a fault.
_ECHOES = ("GPGPU-Sim uArch: Shader", "GPGPU-Sim uArch: GPU detected", "GPGPU-Sim PTX:", "Header info loaded")
_LIMIT_REACHED = "break due to reaching the maximum cycles"
_FAULTS = (
    "unsupported binary version",
    "undefined instruction",
    "Error: SYNCS instruction",
    "Error: Unsupported SYNCS",
    "deadlock detected",
    _LIMIT_REACHED,
    "Unknown Option",
    "Assertion",
    "terminate called",
    "ERROR **",
)


@dataclass(frozen=True)
class LoggedLaunch:
    trace_name: str  # empty in PTX mode
    outcome: Outcome
    call: KernelCall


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
class _Announced:
    """A trace whose header the simulator has read. It may read several before it starts the first."""

    trace_name: str = ""
    dimensions: dict[str, Dim3] = field(default_factory=dict)


@dataclass
class _Block:
    kernel_name: str
    uids: list[int] = field(default_factory=list)  # of the launches that ran since the last block
    stream: str = ""
    totals: dict[str, int] = field(default_factory=dict)
    repeated: set[str] = field(default_factory=set)
    occupancy: float | None = None

    def read(self, line: str) -> None:
        if line.startswith("kernel_stream_id"):
            self.stream = line
        elif line.startswith("kernel_launch_uid"):
            self.uids = [int(uid) for uid in re.findall(r"\d{1,18}", line)]
        elif line.startswith("Stall:"):
            self.totals.update((name, int(count)) for name, count in _ISSUE_SLOT.findall(line))
        elif line.startswith(_LATENCY_HISTOGRAM):
            requests = sum(map(int, re.findall(r"\d{1,20}", line)))
            self.totals[MEMORY_REQUESTS] = requests
            # The mean was rounded down, which loses half a cycle on average.
            self.totals[MEMORY_LATENCY] = round((self.totals.get(_MEAN_LATENCY, 0) + 0.5) * requests)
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
        self._lost: set[str] = set()
        self._keep_extras = keep_extras

    def outcome(self, block: _Block) -> Outcome:
        shares = {name: self._share(block, name) for name in block.totals}
        # Other output can garble a line. The next total then covers two launches, and is no one's share.
        counters: dict[str, float] = {
            column: shares[name]
            for column, name in COLUMNS.items()
            if name in shares and name not in self._lost
        }
        self._lost = set(COLUMNS.values()) - shares.keys() - _PER_LAUNCH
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
        # The total latency is ours, and falls only by the rounding of its mean.
        return share if share >= 0 or name == MEMORY_LATENCY else share % _WRAP


class _RunFailedError(Exception):
    """The log shows that the run went wrong. What finished before that still counts."""


class _LogState:
    """Follows a run line by line. The simulator numbers launches from 1 as it reads them: their uids."""

    def __init__(self, differences: _Differences) -> None:
        self.latency: int | None = None
        self._differences = differences
        self._finished: dict[int, LoggedLaunch] = {}
        self._waiting: dict[int, _Announced] = {}
        self._announcements = 0
        self._is_running = False
        self._block: _Block | None = None

    @property
    def launches(self) -> tuple[LoggedLaunch, ...]:
        return tuple(self._finished[uid] for uid in sorted(self._finished))

    def read(self, line: str) -> None:
        if not line or line.startswith("thread block"):
            return
        if line.startswith((_TRACE_ANNOUNCEMENT, _START, _STATISTICS)):
            self._close_block()
            self._read_event(line)
        elif line.startswith("-"):
            self._read_setting(line)
        elif not line.startswith(_ECHOES) and any(fault in line for fault in _FAULTS):
            raise _RunFailedError(line[:300])
        elif self._block is not None:
            self._block.read(line)

    def end(self) -> None:
        self._close_block()
        if self._waiting:
            raise _RunFailedError(f"{next(iter(self._waiting.values())).trace_name} has no statistics")
        if absent := set(range(1, len(self._finished) + 1)) - self._finished.keys():
            raise _RunFailedError(f"launch {min(absent):,} has no statistics")

    def _read_event(self, line: str) -> None:
        if line.startswith(_TRACE_ANNOUNCEMENT):
            if self._finished and not self._announcements:
                raise _RunFailedError("a statistics block belongs to no trace")
            self._announcements += 1
            name = line.removeprefix(_TRACE_ANNOUNCEMENT).rpartition("/")[2]
            self._waiting[self._announcements] = _Announced(name)
        elif line.startswith(_START):
            if self._is_running:
                raise _concurrent()
            self._is_running = True
        else:
            self._is_running = False
            self._block = _Block(line.removeprefix(_STATISTICS).strip())

    def _read_setting(self, line: str) -> None:
        if option := _LATENCY.match(line):
            self.latency = int(option[1])
        elif (size := _DIMENSIONS.match(line)) and (latest := self._waiting.get(self._announcements)):
            latest.dimensions[size[1]] = (int(size[2]), int(size[3]), int(size[4]))

    def _close_block(self) -> None:
        block, self._block = self._block, None
        if block is None:
            return
        if len(block.uids) > 1:
            raise _concurrent()
        if "gpu_sim_cycle" not in block.totals:
            raise _RunFailedError("a statistics block has no gpu_sim_cycle")
        uid = block.uids[0] if block.uids else len(self._finished) + 1
        if uid in self._finished:
            raise _second_run()
        if self._announcements and uid not in self._waiting:
            raise _RunFailedError("a statistics block belongs to no trace")
        trace = self._waiting.pop(uid, _Announced())
        call = KernelCall(block.kernel_name, trace.dimensions.get("grid"), trace.dimensions.get("block"))
        self._finished[uid] = LoggedLaunch(trace.trace_name, self._differences.outcome(block), call)


def _concurrent() -> InputError:
    hint = "Simulate again with -gpgpu_concurrent_kernel_sm 0."
    return InputError("launches ran concurrently, so the counters cannot be told apart.", hint=hint)


def _second_run() -> InputError:
    return InputError("a second run starts here.", hint="Keep one run to a log.")


def read_log(path: Path, extras: bool | Iterable[str] = False, *, may_stop: bool = False) -> Log:
    """Parse a log, plain or compressed. `extras` keeps all or the named further counters.

    With `may_stop`, a launch that ends at the simulator's limit of instructions counts as finished.
    """
    run = _LogState(_Differences(extras if isinstance(extras, bool) else frozenset(extras)))
    number, exited = 0, False
    try:
        for number, line in enumerate(_lines(path), 1):  # noqa: B007  The handlers below report the number.
            if exited:
                if line.startswith((_TRACE_ANNOUNCEMENT, _STATISTICS)):
                    raise _second_run()
            elif line == _EXIT:
                run.end()
                exited = True
            elif not (may_stop and _LIMIT_REACHED in line):
                run.read(line)
    except _RunFailedError as fault:
        return Log(run.launches, str(fault), number, run.latency)
    except InputError as error:
        raise (error if error.path else InputError(error.cause, path, number, error.hint)) from None
    return Log(run.launches, None if exited else _CUT_SHORT, None if exited else number, run.latency)


class LogFollower:
    """Reads the log of a simulator that is still running. Faults are left for `read_log` to report."""

    def __init__(self, path: Path) -> None:
        self._file, self._state, self._reported = GrowingFile(path), _LogState(_Differences(True)), 0
        self._has_failed = False

    def new_launches(self) -> tuple[LoggedLaunch, ...]:
        """Those whose statistics have been printed in full since the last call."""
        try:
            for line in () if self._has_failed else self._file.new_lines():
                self._state.read(line)
        except (_RunFailedError, InputError):
            self._has_failed = True
        launches = self._state.launches[self._reported :]
        self._reported += len(launches)
        return launches


def is_log(path: Path) -> bool:
    """Whether the file starts like Accel-Sim's output, perhaps after a job script's own."""
    for number, line in enumerate(_lines(path)):
        if line.startswith(_BANNERS):
            return True
        if number > 2000:
            break
    return False


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as stored:
            data = io.BufferedReader(decompressed(stored))  # type: ignore[type-var]
            wide = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(data, "utf-16" if wide else "utf-8-sig", errors="replace")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(f"a line exceeds {MAX_LINE_LENGTH:,} characters", path, number)
                yield line.strip()
    except (OSError, UnicodeError, *DECODING_ERRORS) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is cut short"
        raise InputError(f"cannot read the log: {cause}", path) from error
