"""A GPU as a short vector of named numbers: what the encoder is told when it predicts cycles."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.gpu.machine import Machine, machine_for_gpu
from gcl_sampler.gpu.presets import Gpu, nearest_preset
from gcl_sampler.support.errors import InputError


class Parameters(NamedTuple):
    """Times are in core cycles and rates are per core cycle. `numpy.array(parameters)` is the vector.

    An interval is the time between two instructions that one scheduler gives to a unit. Each latency of the
    memory is that level's own, so a load that misses everywhere takes about their sum.
    """

    sm_count: float
    threads_per_sm: float
    blocks_per_sm: float
    registers_per_sm: float
    shared_bytes_per_sm: float
    schedulers: float
    greedy_scheduler: float  # 1 if a scheduler stays with a warp until it stalls, else 0
    integer_latency: float
    integer_interval: float
    float_latency: float
    float_interval: float
    double_latency: float
    double_interval: float
    special_latency: float
    special_interval: float
    tensor_latency: float
    tensor_interval: float
    shared_latency: float
    l1_bytes: float  # when blocks use no shared memory
    l1_latency: float
    l1_banks: float
    l1_outstanding: float  # sectors that one L1 can be fetching
    link_rate: float  # packets that a port of the crossbar moves
    l2_bytes: float
    l2_latency: float
    l2_slices: float
    l2_hashed: float  # 1 if addresses are hashed over the slices, else 0
    l2_sectors_per_cycle: float  # the peak of all slices
    dram_latency: float
    dram_row_cycles: float  # to close a row, open another and read from it
    dram_sectors_per_cycle: float  # the peak of all channels


def parameters_of(gpu: Gpu | Machine) -> Parameters:
    """The parameters of a preset, of a GPU that was read from a config, or of a design's machine.

    If the config is gone, or the built-in model cannot use it, the GPU keeps its size and takes the timing
    of the preset that is most like it.
    """
    machine = gpu if isinstance(gpu, Machine) else _machine_like(gpu)
    size, units, dram = machine.gpu, machine.units, machine.dram
    burst_cycles = max(machine.dram_burst_cycles, dram.ccd, 1) / machine.dram_rate
    return Parameters(
        sm_count=size.sm_count,
        threads_per_sm=size.threads_per_sm,
        blocks_per_sm=size.blocks_per_sm,
        registers_per_sm=size.registers_per_sm,
        shared_bytes_per_sm=size.shared_bytes_per_sm,
        schedulers=machine.schedulers,
        greedy_scheduler=float(machine.greedy),
        integer_latency=units["INTEGER"].latency,
        integer_interval=units["INTEGER"].interval,
        float_latency=units["FP32"].latency,
        float_interval=units["FP32"].interval,
        double_latency=units["FP64"].latency,
        double_interval=units["FP64"].interval,
        special_latency=units["SPECIAL"].latency,
        special_interval=units["SPECIAL"].interval,
        tensor_latency=units["TENSOR"].latency,
        tensor_interval=units["TENSOR"].interval,
        shared_latency=machine.shared_latency,
        l1_bytes=machine.l1_lines(0) * LINE_BYTES,
        l1_latency=machine.l1_latency,
        l1_banks=machine.l1_banks,
        l1_outstanding=machine.l1.outstanding,
        link_rate=machine.link_rate,
        l2_bytes=size.l2_bytes,
        l2_latency=machine.l2_latency,
        l2_slices=machine.l2_slices,
        l2_hashed=float(machine.hashed_slices),
        l2_sectors_per_cycle=machine.l2_slices * min(machine.l2_rate, machine.link_rate),
        dram_latency=machine.dram_latency,
        dram_row_cycles=(dram.rp + dram.rcd + dram.cl) / machine.dram_rate,
        dram_sectors_per_cycle=machine.dram_channels * machine.dram_burst_bytes / SECTOR_BYTES / burst_cycles,
    )


def _machine_like(gpu: Gpu) -> Machine:
    with suppress(InputError):
        return replace(machine_for_gpu(gpu), gpu=gpu)
    return replace(machine_for_gpu(nearest_preset(gpu)), gpu=gpu)
