"""What stands in for a kernel's data: the elements that threads access, and the branches that they take.

Each is a function of a thread's place and its loop's iteration, computed for all threads at once.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import WARP_LANES

Indices = NDArray[np.int64]
Memory = Literal["global", "shared", "local"]


class Threads(NamedTuple):
    """All threads of a launch within one loop. The arrays broadcast to [warps, rounds, trips, lanes]."""

    block: Indices
    in_block: Indices
    in_grid: Indices
    iteration: Indices  # counted over all rounds
    continuing: NDArray[np.bool_]  # whether the thread has another trip to make
    block_threads: int
    grid_threads: int
    iterations: int
    activity: float  # scales the chance of each branch, as another input would


def noise(keys: Indices, salt: int) -> Indices:
    """A pseudo-random number below 2 ** 31 for each key, the same on every machine."""
    mixed = (keys + salt * 0x9E3779B1) * 0x2545F4914F6CDD1D
    return ((mixed ^ mixed >> 29) * 0x5851F42D4C957F2D >> 32) & 0x7FFF_FFFF


def uniform(keys: Indices, salt: int) -> NDArray[np.float64]:
    """The same, between 0 and 1."""
    return noise(keys, salt) / (1 << 31)


class Walk(Enum):
    """The order in which threads go through an array. `span` and `run` are those of the `Stream`."""

    GRID_STRIDE = auto()  # consecutive threads take elements `run` apart, and the grid moves on together
    BLOCK_CHUNK = auto()  # each block goes through a piece of its own
    OWN_ROW = auto()  # each thread goes along a row of its own
    SHARED_ROW = auto()  # `span` consecutive threads go along one row together
    COLUMN = auto()  # threads go down the columns of a matrix `span` wide, which others read too
    TILE = auto()  # `run` threads lie side by side, in rows that are `span` apart
    BROADCAST = auto()  # all threads take the same element of a table of `span`
    REVISIT = auto()  # each block goes round and round `span` elements of its own
    TABLE = auto()  # runs of `run` threads take random places among `span` elements
    GATHER = auto()  # the same, in an array that grows with the launch
    NEARBY = auto()  # each thread takes a random place within `span` of its own


@dataclass(frozen=True)
class Stream:
    """One array, and how it is accessed. An element is `width` bytes."""

    memory: Memory
    array: int
    walk: Walk
    width: int = 4
    span: int = 1
    run: int = 1
    offset: int = 0  # in elements, as for the neighbours of a stencil
    indirect: bool = False  # its address is computed from the value loaded before it

    def elements(self, threads: Threads, copy: int, copies: int) -> Indices:
        """The element of each thread, in one of the `copies` of an unrolled loop's body."""
        step, steps = threads.iteration * copies + copy, threads.iterations * copies
        thread, span, run = threads.in_grid, self.span, self.run
        if self.memory == "shared":
            thread = threads.in_block
        visit = thread + step * threads.grid_threads
        match self.walk:
            case Walk.GRID_STRIDE:
                elements = visit * run
            case Walk.BLOCK_CHUNK:
                elements = (threads.block * steps + step) * threads.block_threads + threads.in_block
            case Walk.OWN_ROW:
                elements = thread * max(steps, run) + step
            case Walk.SHARED_ROW:
                elements = thread // span * steps + step
            case Walk.COLUMN:
                elements = thread % span + step * span
            case Walk.TILE:
                along = step * run + thread % run
                elements = thread // run * span + along % span + along // span * span * threads.grid_threads
            case Walk.BROADCAST:
                elements = step % span
            case Walk.REVISIT:
                elements = threads.block * span + (threads.in_block + step * threads.block_threads) % span
            case Walk.TABLE:
                elements = noise(visit // run, self.array) % span * run + thread % run
            case Walk.GATHER:
                places = max(1, threads.grid_threads * span // run)
                elements = noise(visit // run, self.array) % places * run + thread % run
            case Walk.NEARBY:
                elements = thread + noise(visit, self.array) % span
        return elements + self.offset


class Split(Enum):
    """Which threads a condition holds for. `share` and `count` are those of the `Condition`."""

    THREADS = auto()  # a random share of the threads
    WARPS = auto()  # a random share of the warps, whole
    BLOCKS = auto()  # a random share of the blocks, whole
    LEADERS = auto()  # the first `count` threads of each block
    LANE_ZERO = auto()  # one thread of each warp
    HALVING = auto()  # half as many threads in each iteration, as in a reduction
    CONTINUING = auto()  # those that go round their loop again


@dataclass(frozen=True)
class Condition:
    split: Split
    share: float = 0.5
    count: int = 1
    salt: int = 0
    negated: bool = False

    def holds(self, threads: Threads) -> NDArray[np.bool_]:
        match self.split:
            case Split.THREADS:
                holds = self._chance(threads.in_grid, threads)
            case Split.WARPS:
                holds = self._chance(threads.in_grid[..., :1] // WARP_LANES, threads)
            case Split.BLOCKS:
                holds = self._chance(threads.block, threads)
            case Split.LEADERS:
                holds = threads.in_block < self.count
            case Split.LANE_ZERO:
                holds = threads.in_block % WARP_LANES == 0
            case Split.HALVING:
                levels = threads.block_threads.bit_length()
                holds = threads.in_block < threads.block_threads >> 1 + threads.iteration % levels
            case Split.CONTINUING:
                holds = threads.continuing
        return holds ^ self.negated

    def _chance(self, keys: Indices, threads: Threads) -> NDArray[np.bool_]:
        return uniform(keys + (threads.iteration << 32), self.salt) < self.share * threads.activity
