"""One real part for each GPU generation, reduced to what sampling needs."""

from dataclasses import dataclass

WARP_LANES = 32
_KIB = 1 << 10
_MIB = 1 << 20
MAX_SMS = 1 << 14
_MAX_SIZE = 1 << 40


@dataclass(frozen=True)
class Gpu:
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


PRESETS = {
    gpu.name: gpu
    for gpu in (
        Gpu("pascal", 28, 3 * _MIB, 2048, 32, 96 * _KIB),  # Titan X
        Gpu("volta", 80, 6 * _MIB, 2048, 32, 96 * _KIB),  # V100
        Gpu("turing", 30, 3 * _MIB, 1024, 16, 64 * _KIB),  # RTX 2060
        Gpu("ampere", 46, 4 * _MIB, 1536, 32, 100 * _KIB),  # RTX 3070, as Accel-Sim models it
        Gpu("ada", 24, 24 * _MIB, 1536, 32, 100 * _KIB),  # the same model at an RTX 4060's size
        Gpu("hopper", 132, 50 * _MIB, 2048, 32, 228 * _KIB),  # H100
    )
}
_FIRST_BINARY_VERSIONS = ((90, "hopper"), (89, "ada"), (80, "ampere"), (75, "turing"), (70, "volta"))


def gpu_for_binary_version(binary_version: int) -> Gpu:
    """The preset of the generation that code for this SM version was compiled for, or the nearest."""
    return PRESETS[
        next((name for first, name in _FIRST_BINARY_VERSIONS if binary_version >= first), "pascal")
    ]


def nearest_preset(gpu: Gpu) -> Gpu:
    """The preset that has the most fields in common with this GPU."""
    return max(PRESETS.values(), key=lambda preset: len(vars(preset).items() & vars(gpu).items()))
