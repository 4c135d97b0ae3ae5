"""The model's parameters, derived from a GPU's size and its simulator options."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcl_sampler._native import _timing
from gcl_sampler.gpu import PRESETS, WARP_LANES, Gpu, gpu_for_binary_version, gpu_from_config, read_config
from gcl_sampler.gpu.config import place_of
from gcl_sampler.simulation.builtin.presets import preset_options
from gcl_sampler.support.errors import InputError

SECTOR_BYTES = 32
LINE_BYTES = 128
MAX_SMS = 4096
MAX_SLICES = 4096
MAX_THREADS_PER_SM = 1 << 14
MAX_L2_BYTES = 4 << 30
CLOCK_RANGE_MHZ = (100, 100_000)
# Past these a resource limits nothing, and would only cost memory to keep track of.
_SHORTEST_PERIOD = 1 / 16
_MOST_OUTSTANDING = 1 << 14

# What Accel-Sim's pipelines add to the latencies in its config, and how near its links come to their
# peak. `python -m benchmarks.timing_model_calibration` shows the microbenchmarks that fix each one.
RESULT_DELAY = 3
DRAIN_CYCLES = 2
SHARED_DELAY = 3
L1_DELAY = 2
L2_DELAY = 9
DRAM_DELAY = 1
REPLY_EFFICIENCY = 0.8
DRAM_EFFICIENCY = 0.97
ROW_EFFICIENCY = 0.92


class UnitTiming(NamedTuple):
    latency: int
    interval: int  # cycles between two instructions from one scheduler


@dataclass(frozen=True)
class Machine:
    """Times are in core cycles. The native model reads the fields by name."""

    gpu: Gpu
    clock_mhz: float
    launch_latency: int
    drain_cycles: int  # from the last block's end to the launch's

    schedulers: int
    greedy: bool  # a scheduler stays with a warp until it stalls
    collectors: int  # operand collectors of one scheduler
    result_delay: int  # from a unit's output to a dependent instruction's issue
    units: Mapping[str, UnitTiming]  # by the name of the native `Unit`
    separate_integer_unit: bool

    shared_latency: int
    shared_banks: int
    l1_sizes: tuple[tuple[int, int], ...]  # (shared bytes set aside, L1 bytes left), by the first
    l1_holds_globals: bool
    l1_latency: int
    l1_banks: int
    l1_queue: int  # misses that wait for the link
    l1_outstanding: int  # sectors being fetched
    reply_cycles: float  # an SM's time to take in one reply

    l2_slices: int
    l2_ways: int
    l2_latency: int  # there and back
    l2_sector_cycles: float  # a slice's time for one sector
    hashed_slices: bool

    dram_channels: int
    dram_latency: int
    dram_row_latency: int  # added when the row must be opened first
    dram_sector_cycles: float  # a channel's time for one sector
    dram_row_cycles: float  # between two rows opened on one channel

    @property
    def sm_count(self) -> int:
        return self.gpu.sm_count

    @property
    def warps_per_sm(self) -> int:
        return max(1, self.gpu.threads_per_sm // WARP_LANES)

    @property
    def l2_slice_lines(self) -> int:
        return max(1, self.gpu.l2_bytes // LINE_BYTES // self.l2_slices)

    def l1_lines(self, shared_bytes: int) -> int:
        """The L1 that is left when an SM's blocks need this much shared memory."""
        left = next((l1 for shared, l1 in self.l1_sizes if shared >= shared_bytes), self.l1_sizes[-1][1])
        return max(1, left // LINE_BYTES)


def machine_for_gpu(gpu: Gpu, launch_latency: int | None = None, overrides: Sequence[Path] = ()) -> Machine:
    """A preset, or the config that `gpu` was read from, with the options of `overrides` on top."""
    if gpu.name not in PRESETS:
        hardware = Path(gpu.name)
        latencies = [path for path in [hardware.with_name("trace.config")] if path.is_file()]
        return machine_from_configs([hardware, *latencies, *overrides], launch_latency)
    options = preset_options(gpu) | read_config(overrides)
    source = ", ".join(map(str, overrides)) or gpu.name
    return _derive(gpu_from_config(options, source), _Options(options, source), launch_latency)


def machine_from_configs(configs: Sequence[Path], launch_latency: int | None = None) -> Machine:
    """The GPU that these files describe. Timing that they leave out is that of their generation."""
    source = ", ".join(map(str, configs))
    given = read_config(configs)
    gpu = gpu_from_config(given, source)
    capability = _Options({_MAJOR: "7", _MINOR: "5"} | given, source)
    version = 10 * capability.whole(_MAJOR) + capability.whole(_MINOR, least=0)
    defaults = preset_options(gpu_for_binary_version(version)) | _OFF_UNLESS_SET
    return _derive(gpu, _Options(defaults | given, source), launch_latency)


_MAJOR, _MINOR = "gpgpu_compute_capability_major", "gpgpu_compute_capability_minor"
# Leaving these out of a config means something to Accel-Sim, so a preset must not fill them in.
_OFF_UNLESS_SET = {
    "gpgpu_adaptive_cache_config": "0",
    "gpgpu_memory_partition_indexing": "0",
    "gpgpu_num_int_units": "0",
    "gpgpu_n_sub_partition_per_mchannel": "1",
}
_CACHE = r"(?:[NS]:)?(\d+):(\d+):(\d+),[^,]*,[A-Z]:(\d+):\d+,(\d+).*"
_NUMBER = r"(\d+(?:\.\d*)?)"
_LARGEST_VALUE = 1 << 20


@dataclass(frozen=True)
class _Options:
    values: Mapping[str, str]
    source: str

    def numbers(self, option: str, pattern: str, least: int = 1, most: int = _LARGEST_VALUE) -> list[float]:
        match = re.fullmatch(pattern, self.values[option], re.ASCII | re.DOTALL)
        numbers = [float(group) for group in match.groups()] if match else []
        if not numbers or not all(least <= number <= most for number in numbers):
            example = preset_options(PRESETS["turing"]).get(option, "7")
            raise InputError(
                f"-{option} has the value {self.values[option][:60]!r}, which the built-in model cannot use.",
                *place_of(self.values[option], self.source),
                hint=f"It takes the form `{example}`, with numbers from {least} to {most:,}.",
            )
        return numbers

    def whole(self, option: str, least: int = 1, most: int = 1 << 16) -> int:
        return int(self.numbers(option, r"(\d+)", least, most)[0])

    def dram_timing(self, name: str) -> float:
        return self.numbers("gpgpu_dram_timing_opt", rf"(?:.*[:\s])?{name}=(\d+)\b.*", 0, 4096)[0]


def _derive(gpu: Gpu, options: _Options, launch_latency: int | None) -> Machine:
    core_mhz, link_mhz, l2_mhz, dram_mhz = options.numbers(
        "gpgpu_clock_domains", ":".join([_NUMBER] * 4), *CLOCK_RANGE_MHZ
    )
    dram_cycle = core_mhz / dram_mhz
    bytes_per_dram_cycle = math.prod(
        map(options.whole, ("gpgpu_n_mem_per_ctrlr", "gpgpu_dram_buswidth", "dram_data_command_freq_ratio"))
    )
    *l1_shape, l1_outstanding, l1_queue = map(int, options.numbers("gpgpu_cache:dl1", _CACHE))
    channels = options.whole("gpgpu_n_mem")
    slices = channels * options.whole("gpgpu_n_sub_partition_per_mchannel")
    schedulers = options.whole("gpgpu_num_sched_per_core", most=64)
    _check_size(gpu, slices, options.source)
    if launch_latency is None:
        launch_latency = options.whole("gpgpu_kernel_launch_latency", least=0, most=_LARGEST_VALUE)
    return Machine(
        gpu=gpu,
        clock_mhz=core_mhz,
        launch_latency=launch_latency,
        drain_cycles=DRAIN_CYCLES,
        schedulers=schedulers,
        greedy=options.values["gpgpu_scheduler"].startswith(("gto", "old")),
        collectors=max(2, options.whole("gpgpu_operand_collector_num_units_gen", least=0) // schedulers),
        result_delay=RESULT_DELAY,
        units=_unit_timings(options, schedulers),
        separate_integer_unit=options.whole("gpgpu_num_int_units", least=0) > 0,
        shared_latency=options.whole("gpgpu_smem_latency") + SHARED_DELAY,
        shared_banks=options.whole("gpgpu_shmem_num_banks", most=_timing.MAX_SHARED_BANKS),
        l1_sizes=_l1_sizes(options, math.prod(l1_shape)),
        l1_holds_globals=not options.whole("gpgpu_gmem_skip_L1D", least=0),
        l1_latency=options.whole("gpgpu_l1_latency", least=0, most=4096) + L1_DELAY,
        l1_banks=options.whole("gpgpu_l1_banks", most=64),
        l1_queue=l1_queue,
        l1_outstanding=min(l1_outstanding, _MOST_OUTSTANDING),
        reply_cycles=1 / REPLY_EFFICIENCY,
        l2_slices=slices,
        l2_ways=int(options.numbers("gpgpu_cache:dl2", _CACHE)[2]),
        l2_latency=options.whole("gpgpu_l2_rop_latency", least=0) + L2_DELAY,
        l2_sector_cycles=max(core_mhz / min(link_mhz, l2_mhz), _SHORTEST_PERIOD),
        hashed_slices=options.whole("gpgpu_memory_partition_indexing", least=0) > 0,
        dram_channels=channels,
        dram_latency=options.whole("dram_latency", least=0)
        + round(options.dram_timing("CL") * dram_cycle)
        + DRAM_DELAY,
        dram_row_latency=round((options.dram_timing("RP") + options.dram_timing("RCD")) * dram_cycle),
        dram_sector_cycles=max(
            SECTOR_BYTES / bytes_per_dram_cycle * dram_cycle / DRAM_EFFICIENCY, _SHORTEST_PERIOD
        ),
        dram_row_cycles=max(options.dram_timing("RRD") * dram_cycle / ROW_EFFICIENCY, _SHORTEST_PERIOD),
    )


def _check_size(gpu: Gpu, slices: int, source: str) -> None:
    for what, found, limit in (
        ("SMs", gpu.sm_count, MAX_SMS),
        ("threads an SM", gpu.threads_per_sm, MAX_THREADS_PER_SM),
        ("L2 slices", slices, MAX_SLICES),
        ("bytes of L2", gpu.l2_bytes, MAX_L2_BYTES),
    ):
        if found > limit:
            raise InputError(f"describes {found:,} {what}; the built-in model's limit is {limit:,}.", source)


def _unit_timings(options: _Options, schedulers: int) -> dict[str, UnitTiming]:
    def timing(kind: str, counted: bool = True) -> UnitTiming:
        latency, interval = options.numbers(f"trace_opcode_latency_initiation_{kind}", r"(\d+),(\d+)")
        units = options.whole(f"gpgpu_num_{kind}_units", least=0) if counted else 0
        # Schedulers that share a unit each get their part of its throughput.
        return UnitTiming(int(latency), int(interval) * math.ceil(schedulers / (units or schedulers)))

    return {
        "INTEGER": timing("int"),
        "FP32": timing("sp"),
        "FP64": timing("dp"),
        "SPECIAL": timing("sfu"),
        "BRANCH": timing("spec_op_1", counted=False),
        "TEXTURE": timing("spec_op_2", counted=False),
        "TENSOR": timing("spec_op_3", counted=False),
        "UNIFORM": timing("spec_op_4", counted=False),
        "MEMORY": UnitTiming(1, 1),
    }


def _l1_sizes(options: _Options, fixed_bytes: int) -> tuple[tuple[int, int], ...]:
    if not options.whole("gpgpu_adaptive_cache_config", least=0):
        return ((0, min(fixed_bytes, _LARGEST_VALUE << 6)),)
    unified_kib = options.whole("gpgpu_unified_l1d_size")
    choices = options.values["gpgpu_shmem_option"].count(",") + 1
    shared_kib = options.numbers("gpgpu_shmem_option", ",".join([r"(\d+)"] * choices), least=0)
    return tuple((int(kib) << 10, (unified_kib - int(kib)) << 10) for kib in sorted(shared_kib))
