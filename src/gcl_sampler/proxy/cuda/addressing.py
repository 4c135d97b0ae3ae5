"""Indices that walk the proxy's buffers as the original's accesses walked its arrays.

They are 32-bit element numbers, because that is what the compiler turns into a predictable number of
instructions.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from gcl_sampler.gpu import WARP_LANES
from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES
from gcl_sampler.proxy.arrays import arrays_that_stay
from gcl_sampler.proxy.cuda.statements import Line, ProxyNode
from gcl_sampler.proxy.profile import AddressPattern, Coordinate, LaunchProfile, ProfiledAccess

# A launch with more arrays than this has them share buffers.
MAX_BUFFERS = 64
# A buffer is warmed if its cold misses, once scaled back, would be over this many times the original's.
NOTABLE_EXCESS = 1.5
# A pattern that reaches further, as pointers between allocations do, is replaced by scatter.
MAX_REACH_ELEMENTS = 1 << 30
_ALIGNMENT = 512
_MAX_IMMEDIATE = 1 << 22
_COORDINATES: dict[Coordinate, str] = {
    "x": "threadIdx.x",
    "y": "threadIdx.y",
    "z": "threadIdx.z",
    "block_x": "blockIdx.x",
    "block_y": "blockIdx.y",
    "block_z": "blockIdx.z",
    "warp": "warp",
    "lane": "lane",
}


@dataclass(eq=False)
class LoopLevel:
    """A loop that is being built. Indices are set up `before` it, and advanced `first` in its body."""

    counter: str
    most_trips: int
    kept_share: float
    before: list[ProxyNode] = field(default_factory=list)
    first: list[ProxyNode] = field(default_factory=list)


@dataclass(eq=False)
class Link:
    """A load that a later address may depend on. It lies in `depth` loops, and is named when first used."""

    line: Line
    access: ProfiledAccess
    depth: int
    name: str = ""


@dataclass(frozen=True)
class ProxyBuffer:
    """An allocation of the host program. The kernel's pointer lies `origin` bytes into it.

    With an `index_limit` it holds random numbers below that limit, and otherwise zeros. Its bytes from
    `warm_from` on are brought into L2 before the kernel starts.
    """

    name: str
    size: int
    origin: int
    index_limit: int | None
    warm_from: int


class Addressing:
    """Writes the address of each global access, and keeps track of the buffers that they need."""

    def __init__(self, profile: LaunchProfile, original_grid: tuple[int, int, int]) -> None:
        self._profile = profile
        x, y, z = (kept / size for kept, size in zip(profile.grid, original_grid, strict=True))
        self._grid_shares = {"block_x": x, "block_y": y, "block_z": z, "warp": x * y * z}
        self._names: dict[tuple[object, ...], str] = {}
        self._reach: dict[int, tuple[int, int]] = {}
        self._index_limits: dict[int, int] = {}
        self._touched_shares: dict[int, float] = defaultdict(float)
        self._scattered_sectors: dict[int, float] = defaultdict(float)
        self.links: list[str] = []
        self.lane_groups: set[int] = set()

    def address(
        self,
        access: ProfiledAccess,
        lanes: float,
        runs: float,
        levels: Sequence[LoopLevel],
        link: Link | None,
        here: list[ProxyNode],
    ) -> tuple[str, int]:
        """The address as an expression, and its cost in instructions.

        Any statement that must come just before the access is appended to `here`.
        """
        pattern, width = self._bounded(access, levels), access.width
        number = pattern.array % MAX_BUFFERS
        low, high = self._extent(pattern, width, levels)
        known = self._reach.get(number, (0, 0))
        self._reach[number] = min(low, known[0]), max(high, known[1])
        far = round(pattern.offset / _MAX_IMMEDIATE) * _MAX_IMMEDIATE
        near = (
            f" {'+' if pattern.offset > far else '-'} {abs(pattern.offset - far)}"
            if pattern.offset != far
            else ""
        )

        def pointer(index: str) -> str:
            return f"at(a{number}, {index}, {width})"

        if pattern.scatter_bytes:
            self._scattered_sectors[number] += runs * self._profile.warps * access.sectors
            index, cost = self._scattered(pattern, far, access, lanes, levels, link, here)
            return pointer(index) + near, cost + 1
        # The access reaches less of its array for each loop and each side of the grid that it moves along.
        kept = [
            level.kept_share for level, stride in zip(levels, pattern.loop_strides, strict=True) if stride
        ]
        kept += [self._grid_shares.get(coordinate, 1) for coordinate in pattern.strides]
        self._touched_shares[number] = max(self._touched_shares[number], math.prod(kept))
        start = self._start(pattern, far, width)
        if not levels:
            return pointer(f"imad({self.value_of(link)}, zero, {start})" if link else start) + near, 1
        index = self._index(start, pattern, width, levels, link)
        if link and link.depth >= len(levels):
            return pointer(f"imad({self.value_of(link)}, zero, {index})") + near, 2
        # Accesses that move alike share a pointer, as they did in the original.
        return self._named("char* p", pointer(index), levels[-1], levels[-1].first) + near, 0

    def _named(
        self, declaration: str, expression: str, level: LoopLevel, place: list[ProxyNode], cost: int = 1
    ) -> str:
        """Declare a variable for an expression, once in each loop. `declaration` ends in its letter."""
        key = expression, level
        if key not in self._names:
            self._names[key] = f"{declaration[-1]}{len(self._names)}"
            place.append(
                Line(f"{declaration[:-1]}{self._names[key]} = {expression};", cost=cost, overhead=cost)
            )
        return self._names[key]

    def _bounded(self, access: ProfiledAccess, levels: Sequence[LoopLevel]) -> AddressPattern:
        """The access's pattern, or scatter in its place if it is misaligned or reaches too far."""
        assert access.pattern is not None
        pattern, width = access.pattern, access.width
        low, high = self._extent(pattern, width, levels)
        moves = (pattern.offset, *pattern.strides.values(), *pattern.loop_strides)
        limit = MAX_REACH_ELEMENTS * width
        if max(high, -low, *map(abs, moves)) <= limit and not any(move % width for move in moves):
            return pattern
        scatter = min(self._profile.arrays[pattern.array].touched_bytes, MAX_REACH_ELEMENTS)
        return AddressPattern(array=pattern.array, loop_strides=(0,) * len(levels), scatter_bytes=scatter)

    def _extent(self, pattern: AddressPattern, width: int, levels: Sequence[LoopLevel]) -> tuple[int, int]:
        """The lowest offset that the pattern reaches in the proxy, and one past the highest."""
        profile = self._profile
        x, y, z = profile.block
        counts = (min(x, pattern.split), y, z, *profile.grid, profile.warps, WARP_LANES)
        sizes = dict(zip(_COORDINATES, counts, strict=True)) | {"x_high": -(-x // pattern.split)}
        moves = [stride * (sizes[name] - 1) for name, stride in pattern.strides.items()]
        moves += [
            stride * (level.most_trips - 1)
            for level, stride in zip(levels, pattern.loop_strides, strict=True)
        ]
        beyond = pattern.scatter_bytes + WARP_LANES * width if pattern.scatter_bytes else width
        low, high = (pattern.offset + sum(bound(0, move) for move in moves) for bound in (min, max))
        return low, high + beyond

    def _start(self, pattern: AddressPattern, offset: int, width: int, lane_group: int = 1) -> str:
        names = _COORDINATES | {"x_high": f"threadIdx.x / {pattern.split}"}
        if pattern.split < self._profile.block[0]:
            names["x"] = f"threadIdx.x % {pattern.split}"
        terms = [
            (stride, f"{names[name]} * {abs(stride) // width}".removesuffix(" * 1"))
            for name, stride in pattern.strides.items()
        ]
        terms += [(offset, f"{abs(offset) // width}u"), (lane_group - 1, f"lane % {lane_group}")]
        signed = (f" {'+' if sign > 0 else '-'} {term}" for sign, term in terms if sign)
        return "".join(["zero", *signed]).removeprefix("zero + ") if any(sign for sign, _ in terms) else "0"

    def _index(
        self, start: str, pattern: AddressPattern, width: int, levels: Sequence[LoopLevel], link: Link | None
    ) -> str:
        if start != "0" and levels:
            start = self._named("const word n", start, levels[0], levels[0].before, len(pattern.strides) + 1)
        index = start
        for depth, (level, stride) in enumerate(zip(levels, pattern.loop_strides, strict=True)):
            # A value loaded in an outer loop delays the inner one only once.
            if link and link.depth == depth > 0:
                index = self._named(
                    "const word n", f"imad({self.value_of(link)}, zero, {index})", level, level.before
                )
            # Without a stride that it cannot know, the compiler would lift the access out of the loop.
            if stride or (level is levels[-1] and not pattern.scatter_bytes):
                moved = f"imad({level.counter}, {stride // width or 'zero'}, {index})"
                index = self._named("const word n", moved, level, level.first)
        return index

    def value_of(self, link: Link) -> str:
        """The variable that holds what the link loaded."""
        if not link.name:
            link.name = f"link{len(self.links)}"
            self.links.append(link.name)
            link.line.text += f" {link.name} = {link.line.writes[0]};"
            link.line.linked = True
        return link.name

    def _scattered(
        self,
        pattern: AddressPattern,
        offset: int,
        access: ProfiledAccess,
        lanes: float,
        levels: Sequence[LoopLevel],
        link: Link | None,
        here: list[ProxyNode],
    ) -> tuple[str, int]:
        group, lane_stride = _lane_groups(access, lanes, pattern.scatter_bytes)
        together = group if lane_stride else 1
        places = max(1, pattern.scatter_bytes // (together * access.width))
        base = self._index(
            self._start(pattern, offset, access.width, together), pattern, access.width, levels, None
        )
        prefix = "" if base == "0" else f"{base} + "
        if link and group == 1 and (number := self._holder_of_indices(link, levels)) is not None:
            self._index_limits[number] = min(places, self._index_limits.get(number, places))
            return prefix + self.value_of(link), bool(prefix)
        self.lane_groups.add(group)
        state = f"random{group}"
        if link:
            here.append(Line(f"{state} = imad({self.value_of(link)}, zero, {state});", overhead=1))
        return f"{prefix}draw({state}, {places}) * {together}".removesuffix(" * 1"), 2 + bool(prefix)

    def _holder_of_indices(self, link: Link, levels: Sequence[LoopLevel]) -> int | None:
        """The load's buffer, if it can be filled with the indices themselves, which costs no arithmetic."""
        pattern, arrays = link.access.pattern, self._profile.arrays
        if pattern is None or pattern.scatter_bytes or link.access.width < 4 or link.depth < len(levels):
            return None
        return None if arrays[pattern.array].written or len(arrays) > MAX_BUFFERS else pattern.array

    def buffers(self, factor: float) -> list[ProxyBuffer]:
        """The buffers of a proxy whose results will be multiplied by `factor`."""
        arrays, l2_bytes = self._profile.arrays, self._profile.occupancy.l2_bytes
        staying = set(arrays_that_stay([array.touched_bytes for array in arrays], l2_bytes))
        buffers = []
        for number, (low, high) in sorted(self._reach.items()):
            size, array = _aligned(-low) + _aligned(high), arrays[number]
            coverage = self._scattered_sectors[number] * SECTOR_BYTES / array.touched_bytes
            excess = factor * max(self._touched_shares[number], 1 - math.exp(-coverage))
            warmed = number in staying and array.read and excess > NOTABLE_EXCESS and size <= l2_bytes
            warm_from = int(size / excess) // LINE_BYTES * LINE_BYTES if warmed else size
            buffers.append(
                ProxyBuffer(f"a{number}", size, _aligned(-low), self._index_limits.get(number), warm_from)
            )
        return buffers


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _lane_groups(access: ProfiledAccess, lanes: float, scatter_bytes: int) -> tuple[int, int]:
    """How many neighbouring lanes jump together, and their stride, to fit the measured coalescing."""

    def distinct(group: int, stride: int, unit: int) -> float:
        each = max(1, min(group, lanes) * stride / unit)
        places = max(1, scatter_bytes / unit / each)
        return each * places * (1 - math.pow(1 - 1 / places, max(1, lanes / group)))

    def misfit(choice: tuple[int, int]) -> float:
        sectors, lines = distinct(*choice, SECTOR_BYTES), distinct(*choice, LINE_BYTES)
        return abs(sectors - access.sectors) + abs(lines - access.lines)

    groups = (2, 4, 8, 16, WARP_LANES)
    return min([(1, 0), *((group, stride) for group in groups for stride in (access.width, 0))], key=misfit)
