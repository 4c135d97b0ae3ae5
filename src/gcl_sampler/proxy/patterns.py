"""Describe a global access's observed addresses by strides and scatter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES
from gcl_sampler.proxy.accesses import Observations
from gcl_sampler.proxy.arrays import TouchedArray
from gcl_sampler.proxy.loops import Integers
from gcl_sampler.proxy.profile import AddressPattern, Coordinate
from gcl_sampler.traces import Header

# Offsets count from an array's start, rounded down to this, so they keep only the address's alignment.
ALIGNMENT = 256
_REGULAR_SHARE = 0.6
_EXACT_SHARE = 0.8


def fit_pattern(
    seen: Observations, header: Header, index: int, array: TouchedArray, width: int
) -> AddressPattern:
    starts = np.concatenate(seen.starts)
    blocks, threads, addresses, turns = starts[:, 0], starts[:, 1], starts[:, 2], starts[:, 3:]
    moves = [_move(np.concatenate(seen.loop_steps[depth]), width) for depth in range(turns.shape[1])]
    loop_strides = tuple(stride for stride, _ in moves)
    scatter = max((spread for _, spread in moves), default=0)
    places = addresses - array.start // ALIGNMENT * ALIGNMENT - turns @ np.array(loop_strides, np.int64)

    start = None if scatter else _exact_start(header, blocks, threads, places, width)
    if start is None:
        start, scatter = _rough_start(seen, header, starts, places, scatter, any(loop_strides), array, width)
    return AddressPattern(
        array=index, loop_strides=loop_strides, scatter_bytes=min(scatter, array.touched_bytes), **start
    )


def _commonest(values: Integers, share: float) -> int | None:
    """The value that makes up this share of all, if one does."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]) if len(values) and counts.max() >= share * len(values) else None


def _multiple(value: float, unit: int) -> int:
    return round(value / unit) * unit


def _range_of(deviation: float) -> int:
    """The width of a uniform distribution with this standard deviation."""
    return round(deviation * math.sqrt(12))


def _move(steps: Integers, width: int) -> tuple[int, int]:
    """A loop's stride, and the range over which the loop scatters the access."""
    if not len(steps):
        return 0, 0
    if (stride := _commonest(steps, _REGULAR_SHARE)) is not None:
        return _multiple(stride, width), 0
    if abs(steps.mean()) >= steps.std() / 2:
        aligned = not (steps % LINE_BYTES).any()
        return _multiple(steps.mean(), LINE_BYTES if aligned else width), 0
    # A scattered access may still drift, if that stands out from the noise.
    drifts = abs(steps.mean()) > 4 * steps.std() / math.sqrt(len(steps))
    return _multiple(steps.mean(), width) if drifts else 0, _range_of(steps.std() / math.sqrt(2))


def _exact_start(
    header: Header, blocks: Integers, threads: Integers, places: Integers, width: int
) -> dict[str, Any] | None:
    """The offset and the strides by thread and block that explain most first addresses, if any do.

    Kernels often divide threadIdx.x by a power of two, so each such split is tried.
    """
    x, y, z = _coordinates(threads, header.block)
    block_x, block_y, block_z = _coordinates(blocks, header.grid)
    for split in (None, *(1 << bits for bits in range(1, (header.block[0] - 1).bit_length()))):
        columns: dict[Coordinate, Integers] = {"x": x % split, "x_high": x // split} if split else {"x": x}
        columns |= {"y": y, "z": z, "block_x": block_x, "block_y": block_y, "block_z": block_z}
        matrix = np.column_stack(list(columns.values()))
        strides = np.array([_multiple(slope, width) for slope in _slopes(matrix, places)], np.int64)
        if (offset := _commonest(places - matrix @ strides, _EXACT_SHARE)) is not None:
            used = {name: stride for name, stride in zip(columns, strides.tolist(), strict=True) if stride}
            return {"offset": _multiple(offset, width), "strides": used} | ({"split": split} if split else {})
    return None


def _coordinates(numbers: Integers, extents: Sequence[int]) -> tuple[Integers, Integers, Integers]:
    return numbers % extents[0], numbers // extents[0] % extents[1], numbers // (extents[0] * extents[1])


def _slopes(matrix: Integers, values: Integers) -> list[float]:
    """Least-squares slopes, fitted again without the worst tenth because kernels often clamp at edges."""
    kept = np.ones(len(values), bool)
    for _ in range(2):
        centred, targets = matrix - matrix[kept].mean(axis=0), values - values[kept].mean()
        slopes = np.linalg.lstsq(centred[kept], targets[kept], rcond=1e-9)[0]
        errors = np.abs(targets - centred @ slopes)
        if errors.max() < 0.5:
            break
        kept = errors <= np.quantile(errors, 0.9)
    return list(map(float, slopes))


def _rough_start(
    seen: Observations,
    header: Header,
    starts: Integers,
    places: Integers,
    scatter: int,
    moves: bool,
    array: TouchedArray,
    width: int,
) -> tuple[dict[str, Any], int]:
    """Fit first addresses that depend on data, as a trend from warp to warp and a range of scatter."""
    warps, lanes = starts[:, 0] * header.block_warps + starts[:, 1] // WARP_LANES, starts[:, 1] % WARP_LANES
    lane = None if scatter else _commonest(np.concatenate(seen.lane_steps), _REGULAR_SHARE)
    places = places - lanes * (lane or 0)
    (slope,) = _slopes(warps[:, None], places)
    if (places - slope * warps).var() > places.var() / 2:
        slope = 0
    rest = places - slope * warps
    spread = _range_of(rest.std())
    if not scatter and not moves and (lane is None or spread > LINE_BYTES):
        scatter = max(width, spread)
    unit = LINE_BYTES if scatter or not (starts[lanes == 0, 2] % LINE_BYTES).any() else width
    if scatter:
        strides, offset = {"warp": _multiple(slope, unit)}, max(0, rest.mean() - scatter / 2)
    else:
        # Each warp or thread streams through a part of its own.
        offset = rest.mean() if slope else rest.min()
        slope = slope or min(spread, array.touched_bytes) / (header.block_count * header.block_warps)
        strides = {
            "warp": _multiple(slope, unit),
            "lane": _multiple(slope / WARP_LANES if lane is None else lane, width),
        }
    used = {name: stride for name, stride in strides.items() if stride}
    return {"offset": _multiple(offset, unit), "strides": used}, scatter
