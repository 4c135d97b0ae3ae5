"""What to record, and how the tracer is told. tracer/core/settings.cpp reads the variables."""

import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from gcl_sampler._native import _tracer
from gcl_sampler.support.errors import InputError

MAX_PATTERN_LENGTH = 10_000

_RANGE = re.compile(r"(\d{1,18})?(-)?(\d{1,18})?", re.ASCII)


@dataclass(frozen=True)
class TraceScope:
    """Which launches a first pass records, and how much of each."""

    whole: bool = False
    hardware_sm: int | None = None
    first: int = 1
    last: int | None = None
    profiler_range: bool = False
    skipped_kernels: tuple[str, ...] = ()  # regular expressions

    def __post_init__(self) -> None:
        for pattern in self.skipped_kernels:
            _check_kernel_pattern(pattern)


@dataclass(frozen=True)
class TracerSettings:
    """The settings of one pass. A second pass has `schedules`, the directory that `write_schedule` filled."""

    output: Path
    sm_count: int
    scope: TraceScope = field(default_factory=TraceScope)
    schedules: Path | None = None
    history_bytes: int = 0
    run: str = field(default_factory=lambda: secrets.token_hex(8))

    def variables(self) -> dict[str, str]:
        values = {
            "OUTPUT": self.output.absolute(),
            "RUN": self.run,
            "SM_COUNT": self.sm_count,
            "WHOLE": int(self.scope.whole),
            "SM": self.scope.hardware_sm,
            "FIRST": self.scope.first,
            "LAST": self.scope.last,
            "PROFILER": int(self.scope.profiler_range),
            "SKIP_KERNELS": "\n".join(self.scope.skipped_kernels) or None,
            "SCHEDULES": self.schedules and self.schedules.absolute(),
            "HISTORY_BYTES": self.history_bytes,
        }
        return {f"GCL_TRACER_{name}": str(value) for name, value in values.items() if value is not None}


def _check_kernel_pattern(pattern: str) -> None:
    if not pattern or not pattern.isprintable() or len(pattern) > MAX_PATTERN_LENGTH:
        raise InputError(f"--skip-kernel needs one line of 1 to {MAX_PATTERN_LENGTH:,} printable characters.")
    try:
        _tracer.check_kernel_pattern(pattern)
    except ValueError as error:
        raise InputError(
            f"--skip-kernel {pattern[:60]!r} is not a regular expression: {error}.",
            hint="Give a part of the kernel's name, such as fmha_cutlass, or a pattern as for `grep -E`.",
        ) from None


def parse_range(text: str) -> tuple[int, int | None]:
    """The first and last launch of `5`, `5-8`, `5-` or `-8`."""
    match = _RANGE.fullmatch(text.strip())
    if match and (match[1] or match[3]) and (match[2] or not match[3]):
        first = int(match[1] or 1)
        last = int(match[3]) if match[3] else None if match[2] else first
        if first >= 1 and (last is None or last >= first):
            return first, last
    raise InputError(
        f"--launches is {text[:40]!r}, not a range such as 100-200 or 100-. Launches count from 1."
    )
