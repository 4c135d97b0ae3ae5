"""The `-key = value` lines at the top of a launch's trace."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import require_version

Dim3 = tuple[int, int, int]

MAX_BLOCKS = (1 << 31) - 1
MAX_BLOCK_THREADS = 2048
MAX_TRACER_VERSION = 6
# Accel-Sim 2.0 reads second immediates and register values only from traces of this version.
VERSION_WITH_VALUES = 6

# A launch recorded on one SM only says so, with its format version, and carries the whole launch's counts.
ONE_SM_KEY = "gcl one sm"
ONE_SM_VERSION = 1
WARP_INSTRUCTIONS_KEY = "gcl warp instructions"
THREAD_INSTRUCTIONS_KEY = "gcl thread instructions"

_DIM3 = re.compile(r"\(?\s*(\d{1,18})\s*,\s*(\d{1,18})\s*,\s*(\d{1,18})\s*\)?", re.ASCII)


@dataclass(frozen=True)
class Header:
    """What a trace says of its launch. `extra` holds the keys that have no field, such as `nvbit version`."""

    name: str
    kernel_id: int
    grid: Dim3
    block: Dim3
    shared_bytes: int = 0
    registers: int = 0
    binary_version: int = 0
    stream: int = 0
    shared_base: int = 0x7F00_0100_0000
    local_base: int = 0x7F00_0200_0000
    tracer_version: int = 5
    line_info: bool = False
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @property
    def block_threads(self) -> int:
        return math.prod(self.block)

    @property
    def block_warps(self) -> int:
        return -(-self.block_threads // WARP_LANES)

    @property
    def one_sm(self) -> bool:
        """Whether the trace holds one SM's blocks only, and so cannot be simulated."""
        return ONE_SM_KEY in self.extra

    def text(self) -> str:
        """The header's lines, and the comment that a simulator expects after them."""
        settings = {
            "kernel name": self.name,
            "kernel id": self.kernel_id,
            "grid dim": "({},{},{})".format(*self.grid),
            "block dim": "({},{},{})".format(*self.block),
            "shmem": self.shared_bytes,
            "nregs": self.registers,
            "binary version": self.binary_version,
            "cuda stream id": self.stream,
            "shmem base_addr": f"0x{self.shared_base:016x}",
            "local mem base_addr": f"0x{self.local_base:016x}",
            "accelsim tracer version": self.tracer_version,
            "enable lineinfo": int(self.line_info),
            **self.extra,
        }
        lines = "".join(f"-{key} = {' '.join(str(value).splitlines())}\n" for key, value in settings.items())
        return f"{lines}\n#traces format = pc mask destinations opcode sources width addresses immediate\n\n"


def parse_header(lines: Iterable[tuple[int, str]], path: str) -> Header:
    """The header of these numbered `-key = value` lines."""
    settings: dict[str, tuple[int, str]] = {}
    last_line = 1
    for last_line, text in lines:
        key, equals, value = text[1:].partition("=")
        key = " ".join(key.lower().split())
        if not equals:
            raise InputError(f"the header line {text[:40]!r} has no `=`.", path, last_line)
        if settings.setdefault(key, (last_line, value.strip()))[1] != value.strip():
            raise InputError(f"the header gives `{key}` twice, with different values.", path, last_line)

    def required(key: str) -> tuple[int, str]:
        if key not in settings:
            raise InputError(f"the header has no `-{key} = …` line.", path, last_line)
        return settings.pop(key)

    def integer(key: str, limit: int = 1 << 31, base: int = 10, keep: bool = False) -> int:
        line, value = settings.get(key, (0, "0")) if keep else settings.pop(key, (0, "0"))
        try:
            # The oldest tracer prints stream handles signed, and its own version as 1.2.
            number = int(re.split(r"[.\s-]", value)[0] if key.endswith("tracer version") else value, base)
        except ValueError:
            raise InputError(f"`{key}` is {value[:40]!r}, not a number.", path, line) from None
        if key.endswith("tracer version") and number > limit:
            cause = f"is of tracer version {value[:40]}, and this release reads up to {limit}."
            raise InputError(cause, path, line)
        if not (-limit if key == "cuda stream id" else 0) <= number <= limit:
            raise InputError(f"`{key}` is {value[:40]}, outside the limits of 0 to {limit:,}.", path, line)
        return number % (1 << 64)

    def dimensions(key: str, limit: int) -> Dim3:
        line, value = required(key)
        if not (match := _DIM3.fullmatch(value)):
            raise InputError(f"`{key}` is {value[:40]!r}, not (x,y,z).", path, line)
        x, y, z = map(int, match.groups())
        if not 0 < x * y * z <= limit:
            raise InputError(f"`{key}` is {value}, outside the limits of 1 to {limit:,} in all.", path, line)
        return x, y, z

    if ONE_SM_KEY in settings:
        place = f"{path}:{settings[ONE_SM_KEY][0]}"
        require_version(integer(ONE_SM_KEY, keep=True), ONE_SM_VERSION, "a one-SM trace", place)
        for count_key in (WARP_INSTRUCTIONS_KEY, THREAD_INSTRUCTIONS_KEY):
            settings[count_key] = required(count_key)
            integer(count_key, 1 << 62, keep=True)
    return Header(
        name=required("kernel name")[1],
        kernel_id=integer("kernel id", 1 << 62),
        grid=dimensions("grid dim", MAX_BLOCKS),
        block=dimensions("block dim", MAX_BLOCK_THREADS),
        shared_bytes=integer("shmem"),
        registers=integer("nregs"),
        binary_version=integer("binary version"),
        stream=integer("cuda stream id", (1 << 64) - 1),
        shared_base=integer("shmem base_addr", (1 << 64) - 1, 16),
        local_base=integer("local mem base_addr", (1 << 64) - 1, 16),
        tracer_version=integer("accelsim tracer version", MAX_TRACER_VERSION),
        line_info=bool(integer("enable lineinfo", 1)),
        extra={key: value for key, (_, value) in settings.items()},
    )
