"""The PyTorch profiler's trace: `export_chrome_trace`, or the `.pt.trace.json` files of TensorBoard."""

import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.profiles.formats.containers import JsonFormat
from gcl_sampler.profiles.profile import REGISTERS, TIME_NS, Profile, registers_metric, time_metric
from gcl_sampler.support.errors import InputError


class _Kernel(NamedTuple):
    """A kernel's event. Its values are as the file gave them, and not yet checked."""

    name: Any
    start_us: Any
    duration_us: Any
    correlation: Any
    registers: Any
    grid: Any
    block: Any


def _condense(found: dict[str, Any]) -> object:
    """Keep the needed fields of a kernel's event, and drop all other events.

    Before PyTorch 1.13 the category was spelt `Kernel`.
    """
    if "ph" not in found:
        return found
    if found["ph"] != "X" or str(found.get("cat")).strip().lower() != "kernel":
        return None
    name, arguments = found.get("name"), found.get("args")
    arguments = arguments if isinstance(arguments, dict) else {}
    return _Kernel(
        sys.intern(name) if isinstance(name, str) else "",
        found.get("ts"),
        found.get("dur"),
        *map(arguments.get, ("correlation", "registers per thread", "grid", "block")),
    )


def _read(path: Path, document: Any) -> Profile:
    events = document.get("traceEvents") if isinstance(document, dict) else document
    kernels = [event for event in events if isinstance(event, _Kernel)] if isinstance(events, list) else []
    if not kernels:
        hint = "Profile with activities=[ProfilerActivity.CUDA]."
        raise InputError("holds no kernel launches.", path, hint=hint)
    # The kernels of one CUDA graph share a correlation id, and their start decides among them.
    keys = [_numbers(path, kernels, field) for field in ("start_us", "correlation")]
    known = [key for key in keys if not np.isnan(key).any()]
    kernels = [kernels[place] for place in np.lexsort(known)] if known else kernels
    metrics = {TIME_NS: time_metric((_numbers(path, kernels, "duration_us") * 1000).round(3))}
    if not np.isnan(registers := _numbers(path, kernels, "registers")).all():
        metrics[REGISTERS] = registers_metric(registers)
    grids, blocks = (_sizes(path, kernels, field) for field in ("grid", "block"))
    return Profile(path, "PyTorch profiler", [kernel.name for kernel in kernels], grids, blocks, metrics)


def _numbers(path: Path, kernels: list[_Kernel], field: str) -> NDArray[np.float64]:
    """One field of every kernel, with NaN where an event lacks it."""
    values = [getattr(kernel, field) for kernel in kernels]
    for kernel, value in zip(kernels, values, strict=True):
        if value is not None and not (type(value) in (int, float) and abs(value) < 2**64):
            raise _bad_field(path, kernel, field)
    return np.array([math.nan if value is None else value for value in values], np.float64)


def _sizes(path: Path, kernels: list[_Kernel], field: str) -> NDArray[np.int64]:
    """The grids or the blocks. There are no columns if any event lacks them, as some on AMD's GPUs do."""
    values = [getattr(kernel, field) for kernel in kernels]
    if None in values:
        return np.empty((len(kernels), 0), np.int64)
    for kernel, size in zip(kernels, values, strict=True):
        is_triple = isinstance(size, list) and len(size) == 3
        if not is_triple or not all(map(_is_extent, size)):
            raise _bad_field(path, kernel, field)
    return np.array(values, np.int64)


def _is_extent(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**32 and value % 1 == 0


def _bad_field(path: Path, kernel: _Kernel, field: str) -> InputError:
    found, what = repr(getattr(kernel, field))[:40], field.removesuffix("_us")
    return InputError(f"gives {found} as the {what} of the kernel {kernel.name[:80]!r}.", path)


FORMAT = JsonFormat("the PyTorch profiler's JSON", r'"traceEvents"\s*:|"ph"\s*:', _condense, _read)
