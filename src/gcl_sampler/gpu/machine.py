"""A GPU in the detail that timing needs, derived from its size and its simulator options."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcl_sampler._native import _timing
from gcl_sampler.gpu.config import gpu_from_config, read_config
from gcl_sampler.gpu.config_values import LARGEST_VALUE, ConfigValues
from gcl_sampler.gpu.l2 import LINE_BYTES, L2Layout
from gcl_sampler.gpu.presets import PRESETS, WARP_LANES, Gpu, gpu_for_binary_version
from gcl_sampler.gpu.timings import preset_options
from gcl_sampler.support.errors import InputError

MAX_MODELLED_SMS = 4096
MAX_SLICES = 4096
MAX_THREADS_PER_SM = 1 << 14
MAX_L2_BYTES = 4 << 30
CLOCK_RANGE_MHZ = (100, 100_000)
# Past this many ticks in a core cycle a clock limits nothing, and would only cost time to follow.
_FASTEST_RATE = 16
_MOST_COLLECTORS = 16
_MOST_L1_SETS = 4096
_MOST_DRAM_BANKS = 64


class UnitTiming(NamedTuple):
    latency: int
    interval: int  # cycles between two instructions from one scheduler


class CacheLimits(NamedTuple):
    sets: int
    hashed_sets: bool
    outstanding: int  # sectors being fetched
    merged: int  # requests that may wait for one of them
    miss_queue: int  # misses that wait for the next level


class DramTiming(NamedTuple):
    """The banks, and the least gaps between commands in the DRAM's own cycles, under their usual names."""

    banks: int
    bank_groups: int
    ccd: int  # between two bursts
    ccdl: int  # between two bursts in one bank group
    rrd: int  # between opening two rows
    rcd: int  # from opening a row to reading it
    ras: int  # from opening a row to closing it
    rp: int  # from closing a row to opening another
    rc: int  # between opening two rows of one bank
    cl: int  # from a read to its data
    wl: int  # from a write to its data
    cdlr: int  # from a write's data to a read
    wr: int  # from a write's data to closing its row
    rtpl: int  # from a read to closing a row of its bank group


@dataclass(frozen=True)
class Machine:
    """All that the built-in model knows of a GPU. Its C++ reads the fields by name.

    Times are in core cycles. A rate is a part's clock divided by the core's.
    """

    gpu: Gpu
    clock_mhz: float
    launch_latency: int

    schedulers: int
    greedy: bool  # a scheduler stays with a warp until it stalls
    collectors: int  # operand collectors of one scheduler
    register_banks: int  # of one scheduler
    register_reads: int  # that a bank serves in a cycle
    units: Mapping[str, UnitTiming]  # by the name of the native `Unit`
    separate_integer_unit: bool

    shared_latency: int
    shared_banks: int
    l1: CacheLimits
    l1_sizes: tuple[tuple[int, int], ...]  # (shared bytes, L1 bytes), by rising shared bytes
    l1_holds_globals: bool
    l1_latency: int
    l1_banks: int
    l1_written_percent: int  # written lines are evicted only when they are this much of the L1

    link_rate: float
    link_input_buffer: int
    link_output_buffer: int

    l2: CacheLimits
    l2_rate: float
    l2_slices: int
    l2_latency: int
    hashed_slices: bool

    dram: DramTiming
    dram_rate: float
    dram_channels: int
    dram_latency: int  # on the way to a channel's queue
    dram_burst_bytes: int
    dram_burst_cycles: int  # in cycles of the DRAM's clock
    dram_queue: int  # transfers among which a channel chooses
    dram_in_flight: int  # transfers in that queue, or on their way to or from it
    dram_reorders: bool  # transfers in an open row go first
    dram_row_bus: bool  # rows are opened and closed over a bus of their own
    channel_shift: int  # consecutive pieces of 2 ** channel_shift bytes go to consecutive channels
    bank_mask: int  # bits of the address within a channel
    row_mask: int

    @property
    def sm_count(self) -> int:
        return self.gpu.sm_count

    @property
    def warps_per_sm(self) -> int:
        return max(1, self.gpu.threads_per_sm // WARP_LANES)

    @property
    def l2_slice_lines(self) -> int:
        return max(1, self.gpu.l2_bytes // LINE_BYTES // self.l2_slices)

    @property
    def l2_layout(self) -> L2Layout:
        ways = max(1, self.l2_slice_lines // self.l2.sets)
        placing = (self.hashed_slices, self.dram_channels, self.channel_shift, self.bank_mask)
        return L2Layout(self.l2_slices, self.l2.sets, ways, self.l2.hashed_sets, *placing)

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
    source = ", ".join(map(str, overrides)) or gpu.name
    return machine_from_options(preset_options(gpu) | read_config(overrides), source, launch_latency)


def machine_from_options(
    options: Mapping[str, str], source: str, launch_latency: int | None = None
) -> Machine:
    """The GPU that a complete set of options describes. `source` names it, in messages too."""
    return _derive(gpu_from_config(options, source), ConfigValues(options, source), launch_latency)


def machine_from_configs(configs: Sequence[Path], launch_latency: int | None = None) -> Machine:
    """The GPU that these files describe. Timing that they leave out is that of their generation."""
    return machine_with_defaults(read_config(configs), ", ".join(map(str, configs)), launch_latency)


def machine_with_defaults(given: dict[str, str], source: str, launch_latency: int | None = None) -> Machine:
    """The GPU of the options that were read from `source`, with its generation's timing for the rest."""
    gpu = gpu_from_config(given, source)
    capability = ConfigValues({_MAJOR: "7", _MINOR: "5"} | given, source)
    version = 10 * capability.whole(_MAJOR) + capability.whole(_MINOR, least=0)
    defaults = preset_options(gpu_for_binary_version(version)) | _OFF_UNLESS_SET
    return _derive(gpu, ConfigValues(defaults | given, source), launch_latency)


_MAJOR, _MINOR = "gpgpu_compute_capability_major", "gpgpu_compute_capability_minor"
# Leaving these out of a config means something to Accel-Sim, so a preset must not fill them in.
_OFF_UNLESS_SET = {
    "gpgpu_adaptive_cache_config": "0",
    "gpgpu_memory_partition_indexing": "0",
    "gpgpu_num_int_units": "0",
    "gpgpu_l1_cache_write_ratio": "0",
    "gpgpu_n_sub_partition_per_mchannel": "1",
}
_CACHE_SHAPE = r"(?:[NS]:)?(\d+):(\d+):(\d+),[^,]*,[A-Z]:(\d+):(\d+),(\d+).*"
_NUMBER = r"(\d+(?:\.\d*)?)"
_ADDRESS_MAPPING = r"dramid@([5-9]|[12]\d);((?:[0RBCS][.| ]*){64})"
# A list of DRAM timings must give these. The others are Turing's where it leaves them out.
_ESSENTIAL_TIMINGS = ("RRD", "RCD", "RP", "CL")


def _derive(gpu: Gpu, options: ConfigValues, launch_latency: int | None) -> Machine:
    clocks_mhz = options.numbers("gpgpu_clock_domains", ":".join([_NUMBER] * 4), *CLOCK_RANGE_MHZ)
    link_rate, l2_rate, dram_rate = (min(mhz / clocks_mhz[0], _FASTEST_RATE) for mhz in clocks_mhz[1:])
    channels = options.whole("gpgpu_n_mem")
    slices = channels * options.whole("gpgpu_n_sub_partition_per_mchannel")
    schedulers = options.whole("gpgpu_num_sched_per_core", most=64)
    _check_size(gpu, slices, options.source)
    if launch_latency is None:
        launch_latency = options.whole("gpgpu_kernel_launch_latency", least=0, most=LARGEST_VALUE)
    collectors = options.whole("gpgpu_operand_collector_num_units_gen", least=0) // schedulers
    burst_length = options.whole("gpgpu_dram_burst_length")
    burst_bytes = burst_length * options.whole("gpgpu_dram_buswidth") * options.whole("gpgpu_n_mem_per_ctrlr")
    # A queue's size of 0 means that it has no limit.
    dram_queue, return_queue = (
        options.whole(f"gpgpu_{queue}_queue_size", least=0) or 1 << 12
        for queue in ("frfcfs_dram_sched", "dram_return")
    )
    channel_shift, address_bits = options.texts("gpgpu_mem_addr_mapping", _ADDRESS_MAPPING)
    return Machine(
        gpu=gpu,
        clock_mhz=clocks_mhz[0],
        launch_latency=launch_latency,
        schedulers=schedulers,
        greedy=options.values["gpgpu_scheduler"].startswith(("gto", "old")),
        collectors=min(max(2, collectors), _MOST_COLLECTORS),
        register_banks=max(1, options.whole("gpgpu_num_reg_banks", most=1024) // schedulers),
        register_reads=options.whole("gpgpu_reg_file_port_throughput", most=16),
        units=_unit_timings(options, schedulers),
        separate_integer_unit=options.is_on("gpgpu_num_int_units"),
        shared_latency=options.whole("gpgpu_smem_latency"),
        shared_banks=options.whole("gpgpu_shmem_num_banks", most=_timing.MAX_SHARED_BANKS),
        l1=_cache_limits(options, "gpgpu_cache:dl1", _MOST_L1_SETS),
        l1_sizes=_l1_sizes(options),
        l1_holds_globals=not options.is_on("gpgpu_gmem_skip_L1D"),
        l1_latency=max(1, options.whole("gpgpu_l1_latency", least=0, most=4096)),
        l1_banks=options.whole("gpgpu_l1_banks", most=64),
        l1_written_percent=options.whole("gpgpu_l1_cache_write_ratio", least=0, most=100),
        link_rate=link_rate,
        link_input_buffer=options.whole("icnt_in_buffer_limit"),
        link_output_buffer=options.whole("icnt_out_buffer_limit"),
        l2=_cache_limits(options, "gpgpu_cache:dl2", max(1, gpu.l2_bytes // LINE_BYTES // slices)),
        l2_rate=l2_rate,
        l2_slices=slices,
        l2_latency=options.whole("gpgpu_l2_rop_latency", least=0),
        hashed_slices=options.is_on("gpgpu_memory_partition_indexing"),
        dram=_dram_timing(options),
        dram_rate=dram_rate,
        dram_channels=channels,
        dram_latency=options.whole("dram_latency", least=0),
        dram_burst_bytes=min(burst_bytes, LINE_BYTES),
        dram_burst_cycles=burst_length // options.whole("dram_data_command_freq_ratio"),
        dram_queue=dram_queue,
        dram_in_flight=dram_queue + return_queue,
        dram_reorders=options.is_on("gpgpu_dram_scheduler"),
        dram_row_bus=options.is_on("dram_dual_bus_interface"),
        channel_shift=int(channel_shift),
        bank_mask=_mask_of("B", address_bits) & 0xFFFF_FFFF,
        row_mask=_mask_of("R", address_bits),
    )


def _cache_limits(options: ConfigValues, option: str, most_sets: int) -> CacheLimits:
    sets, _, _, outstanding, merged, miss_queue = map(int, options.numbers(option, _CACHE_SHAPE))
    is_linear = options.values[option].split(",")[1].endswith(":L")
    return CacheLimits(min(sets, most_sets), not is_linear, outstanding, merged, miss_queue)


def _dram_timing(options: ConfigValues) -> DramTiming:
    option = "gpgpu_dram_timing_opt"
    turing = ConfigValues(preset_options(PRESETS["turing"]), "turing")

    def value(name: str, least: int = 0, most: int = 4096) -> int:
        is_given = name in _ESSENTIAL_TIMINGS or re.search(rf"\b{name}=", options.values[option])
        source = options if is_given else turing
        return int(source.numbers(option, rf"(?:.*[:\s])?{name}=(\d+)\b.*", least, most)[0])

    banks, groups = (value(name, 1, _MOST_DRAM_BANKS) for name in ("nbk", "nbkgrp"))
    return DramTiming(banks, groups, *(value(name.upper()) for name in DramTiming._fields[2:]))


def _mask_of(letter: str, address_bits: str) -> int:
    """The mask of the bits that have this letter. `address_bits` has one for each bit, from the highest."""
    return int("".join("1" if bit == letter else "0" for bit in address_bits if bit.isalnum()), 2)


def _check_size(gpu: Gpu, slices: int, source: str) -> None:
    for what, found, limit in (
        ("SMs", gpu.sm_count, MAX_MODELLED_SMS),
        ("threads an SM", gpu.threads_per_sm, MAX_THREADS_PER_SM),
        ("L2 slices", slices, MAX_SLICES),
        ("bytes of L2", gpu.l2_bytes, MAX_L2_BYTES),
    ):
        if found > limit:
            raise InputError(f"describes {found:,} {what}; the built-in model's limit is {limit:,}.", source)


def _unit_timings(options: ConfigValues, schedulers: int) -> dict[str, UnitTiming]:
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


def _l1_sizes(options: ConfigValues) -> tuple[tuple[int, int], ...]:
    """The ways to divide an SM's storage, as (shared bytes, L1 bytes), by rising shared bytes."""
    if not options.is_on("gpgpu_adaptive_cache_config"):
        fixed_bytes = int(math.prod(options.numbers("gpgpu_cache:dl1", _CACHE_SHAPE)[:3]))
        return ((0, min(fixed_bytes, LARGEST_VALUE << 6)),)
    unified_kib = options.whole("gpgpu_unified_l1d_size")
    choices = options.values["gpgpu_shmem_option"].count(",") + 1
    shared_kib = options.numbers("gpgpu_shmem_option", ",".join([r"(\d+)"] * choices), least=0)
    return tuple((int(kib) << 10, (unified_kib - int(kib)) << 10) for kib in sorted(shared_kib))
