"""Random variations of a preset, such as an architect might try: for teaching the encoder, and for tests.

Each design changes about half of the preset's features, each by up to a factor of two, or four for a cache.
"""

import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gcl_sampler.gpu.machine import Machine, machine_from_options
from gcl_sampler.gpu.presets import PRESETS, Gpu
from gcl_sampler.gpu.timings import preset_options

# No design that the encoder learns from is drawn with this seed: theirs all start with "teach-".
EVALUATION_SEED = "evaluation"
EVALUATION_DESIGNS = 16


@dataclass(frozen=True)
class Variant:
    """A preset with some of its simulator options changed."""

    name: str
    preset: Gpu
    changes: Mapping[str, str]

    @cached_property
    def machine(self) -> Machine:
        """The design as the built-in model runs it, with no launch latency."""
        return machine_from_options(preset_options(self.preset) | dict(self.changes), self.name)


def stock_design(generation: str, scale: float = 1.0) -> Variant:
    """The generation's preset, changed in nothing but its size. `scale` is as for `random_designs`."""
    name, preset = generation if scale == 1 else f"{generation}-x{scale:.2f}", PRESETS[generation]
    return Variant(name, preset, _Draw(preset, name, scale, change_probability=0).changes())


def evaluation_designs(generation: str) -> list[Variant]:
    """The designs that plans are scored on. The encoder never learns from them."""
    return random_designs(EVALUATION_DESIGNS, EVALUATION_SEED, generation)


def random_designs(count: int, seed: int | str, generation: str, scale: float = 1.0) -> list[Variant]:
    """Draw designs around a generation's preset. A larger `count` only adds to the list.

    `scale` first multiplies the SMs, the memory channels and so the L2. On a small GPU a short launch
    already runs in many waves and overflows the L2, so it shows that behaviour at little cost.
    """
    names = (f"{generation}-{seed}-{index}" for index in range(count))
    preset = PRESETS[generation]
    return [Variant(name, preset, _Draw(preset, name, scale).changes()) for name in names]


class _Draw:
    """The options of one design, drawn part by part."""

    def __init__(self, preset: Gpu, seed: str, scale: float, change_probability: float = 0.5) -> None:
        self._stock = preset_options(preset)
        self._random = random.Random(seed)
        self._scale = scale
        self._change_probability = change_probability

    def changes(self) -> dict[str, str]:
        drawn = self._cores() | self._units() | self._l1() | self._l2() | self._dram()
        return {option: str(value) for option, value in drawn.items() if str(value) != self._stock[option]}

    def _factor(self, most: float = 2.0) -> float:
        """1 for a feature that stays, or else log-uniform between 1 / most and most."""
        exponent = self._random.uniform(-1, 1)
        return float(most**exponent) if self._random.random() < self._change_probability else 1.0

    def _scaled(self, option: str, most: float = 2.0, scale: float = 1.0) -> dict[str, object]:
        return {option: max(1, round(int(self._stock[option]) * scale * self._factor(most)))}

    def _one_of(self, option: str, choices: Sequence[object]) -> dict[str, object]:
        choice = self._random.choice(choices)
        return {option: choice} if self._random.random() < self._change_probability else {}

    def _cores(self) -> dict[str, object]:
        # Every limit still admits the largest block that CUDA allows.
        return (
            self._scaled("gpgpu_n_clusters", scale=self._scale)
            | self._one_of("gpgpu_shader_core_pipeline", ["1024:32", "1536:32", "2048:32"])
            | self._one_of("gpgpu_shader_cta", [8, 16, 24, 32])
            | self._one_of("gpgpu_shader_registers", [65536, 98304, 131072])
            | self._one_of("gpgpu_scheduler", ["lrr", "gto", "gto"])
            | self._one_of("gpgpu_num_sched_per_core", [2, 4, 4])
        )

    def _units(self) -> dict[str, object]:
        timings = {
            "int": ["2,1", "4,1", "4,2", "6,2", "4,4"],
            "sp": ["2,1", "2,2", "4,1", "4,2", "6,2", "4,4"],
            "dp": ["8,4", "16,8", "32,16", "48,32", "64,64"],
            "sfu": ["12,4", "21,4", "16,8", "32,8", "32,16"],
            "spec_op_3": ["8,4", "8,8", "16,8", "16,16", "32,16", "32,32"],
        }
        drawn: dict[str, object] = {}
        for unit, choices in timings.items():
            drawn |= self._one_of(f"trace_opcode_latency_initiation_{unit}", choices)
        return drawn

    def _l1(self) -> dict[str, object]:
        # The L1 is what shared memory leaves of their common store, so only that part is scaled.
        shared_kib = max(map(int, self._stock["gpgpu_shmem_option"].split(",")))
        rest_kib = int(self._stock["gpgpu_unified_l1d_size"]) - shared_kib
        return (
            {"gpgpu_unified_l1d_size": shared_kib + 4 * round(rest_kib * self._factor(4) / 4)}
            | self._scaled("gpgpu_l1_latency")
            | self._scaled("gpgpu_smem_latency", 1.5)
            | self._one_of("gpgpu_l1_banks", [2, 4, 8])
        )

    def _l2(self) -> dict[str, object]:
        stock = self._stock["gpgpu_cache:dl2"]
        ways = max(2, round(int(re.split("[:,]", stock)[3]) * self._factor(4)))
        resized = re.sub(r"\d+,", f"{ways},", stock, count=1)
        return {"gpgpu_cache:dl2": resized} | self._scaled("gpgpu_l2_rop_latency", 1.6)

    def _dram(self) -> dict[str, object]:
        core_mhz, *_, dram_mhz = map(float, self._stock["gpgpu_clock_domains"].split(":"))
        uncore_mhz = core_mhz * self._factor(1.4)
        clocks_mhz = (core_mhz, round(uncore_mhz), round(uncore_mhz), dram_mhz * self._factor())
        return (
            {"gpgpu_clock_domains": ":".join(f"{round(mhz, 1):g}" for mhz in clocks_mhz)}
            | self._channels()
            | self._scaled("dram_latency")
        )

    def _channels(self) -> dict[str, object]:
        channels = max(1.0, int(self._stock["gpgpu_n_mem"]) * self._scale * self._factor())
        # The hash of addresses spreads them evenly only over a power of two.
        is_hashed = self._stock["gpgpu_memory_partition_indexing"] != "0"
        return {"gpgpu_n_mem": 1 << round(math.log2(channels)) if is_hashed else round(channels)}
