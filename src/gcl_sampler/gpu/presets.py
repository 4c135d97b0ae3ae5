"""The GPU presets: one real part for each generation. Their timing is in `timings`."""

from dataclasses import dataclass
from typing import NamedTuple

WARP_LANES = 32
_KIB = 1 << 10
_MIB = 1 << 20
MAX_SMS = 1 << 14
_MAX_SIZE = 1 << 40


@dataclass(frozen=True)
class Gpu:
    """The size of a GPU. `name` is a preset's name, or the path of the config that it was read from."""

    name: str
    sm_count: int
    l2_bytes: int
    threads_per_sm: int
    blocks_per_sm: int
    shared_bytes_per_sm: int
    registers_per_sm: int = 65536

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            limit = MAX_SMS if field == "sm_count" else _MAX_SIZE
            if field != "name" and not 1 <= value <= limit:
                raise ValueError(f"{field} is {value:,}, outside the limits of 1 to {limit:,}")

    def resident_blocks(self, threads: int, registers: int, shared_bytes: int) -> int:
        """How many blocks of this shape one SM holds at a time; at least one."""
        padded_threads = -(-threads // WARP_LANES) * WARP_LANES
        limits = [self.blocks_per_sm, self.threads_per_sm // padded_threads]
        if registers:
            # Registers are handed out in fours.
            limits.append(self.registers_per_sm // (padded_threads * ((registers + 3) & ~3)))
        if shared_bytes:
            limits.append(self.shared_bytes_per_sm // shared_bytes)
        return max(1, min(limits))


class Generation(NamedTuple):
    gpu: Gpu
    binary_version: int  # the SM version of that part
    first_binary_version: int  # of the generation
    accel_sim_config: str
    timing: str  # the generation whose timing the built-in model gives it


GENERATIONS = {
    generation.gpu.name: generation
    for generation in (
        Generation(Gpu("pascal", 28, 3 * _MIB, 2048, 32, 96 * _KIB), 61, 60, "SM6_TITANX", "turing"),
        Generation(Gpu("volta", 80, 6 * _MIB, 2048, 32, 96 * _KIB), 70, 70, "SM7_QV100", "volta"),
        Generation(Gpu("turing", 30, 3 * _MIB, 1024, 16, 64 * _KIB), 75, 75, "SM75_RTX2060", "turing"),
        Generation(Gpu("ampere", 46, 4 * _MIB, 1536, 32, 100 * _KIB), 86, 80, "SM86_RTX3070", "ampere"),
        Generation(Gpu("ada", 24, 24 * _MIB, 1536, 32, 100 * _KIB), 89, 89, "SM89_RTX4060_LAPTOP", "ada"),
        Generation(Gpu("hopper", 132, 50 * _MIB, 2048, 32, 228 * _KIB), 90, 90, "SM90_H100", "volta"),
    )
}
PRESETS = {name: generation.gpu for name, generation in GENERATIONS.items()}


def gpu_for_binary_version(binary_version: int) -> Gpu:
    """The preset of the generation that code for this SM version was compiled for, or the nearest."""
    reached = [each.gpu for each in GENERATIONS.values() if binary_version >= each.first_binary_version]
    return reached[-1] if reached else PRESETS["pascal"]


def nearest_preset(gpu: Gpu) -> Gpu:
    """The preset that has the most fields in common with this GPU."""
    return max(PRESETS.values(), key=lambda preset: len(vars(preset).items() & vars(gpu).items()))
