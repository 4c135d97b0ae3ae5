"""Find a launch's loops in the order of its records, and each loop's iterations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.spellings import base_of
from gcl_sampler.traces import Instruction, Records

Integers = NDArray[np.int64]

_BRANCHES = ("BRA", "JMP", "CONT")
_CALLS = ("CAL", "CALL", "JCAL")


@dataclass(frozen=True)
class Loop:
    """`head` is the index of the instruction that starts each iteration."""

    head: int
    first_pc: int
    last_pc: int

    def holds(self, pc: int) -> bool:
        return self.first_pc <= pc <= self.last_pc


@dataclass(frozen=True, eq=False)
class StaticCode:
    """The executed static instructions, with columns to look records up in."""

    instructions: Sequence[Instruction]

    @cached_property
    def pcs(self) -> Integers:
        return np.array([each.pc for each in self.instructions], np.uint64).astype(np.int64)

    @cached_property
    def bases(self) -> NDArray[np.str_]:
        return np.array([base_of(each.opcode) for each in self.instructions], np.str_)

    @cached_property
    def branches(self) -> NDArray[np.bool_]:
        return np.isin(self.bases, [*_BRANCHES, "BRX", "JMX", "EXIT"])

    @cached_property
    def returns(self) -> NDArray[np.bool_]:
        return np.isin(self.bases, ["RET"])

    def from_above(self, records: Records, places: Integers) -> NDArray[np.bool_]:
        """Whether each of these records starts its warp, or follows a lower PC or a return."""
        before = records.instruction[places - 1]
        lower = self.pcs[before] < self.pcs[records.instruction[places]]
        return lower | self.returns[before] | np.isin(places, records.warp_offsets)


def find_loops(code: StaticCode, edges: Iterable[tuple[int, int, bool]]) -> list[Loop]:
    """The loops that backward branches close, outer ones first.

    An edge is two instructions that a warp ran in a row, and whether the first had any active lane.
    """
    pcs = code.pcs.tolist()
    successors, backward = defaultdict(set), defaultdict(set)
    for source, target, active in edges:
        successors[source].add(target)
        if active and pcs[target] <= pcs[source] and code.bases[source] in _BRANCHES:
            backward[target].add(source)
    # A callee's PCs may lie anywhere, so a call is stepped over.
    by_pc = np.argsort(code.pcs, kind="stable")
    for call in np.flatnonzero(np.isin(code.bases, _CALLS)).tolist():
        after = np.searchsorted(code.pcs[by_pc], pcs[call], "right")
        successors[call].update(by_pc[after : after + 2].tolist())

    loops = []
    for head, sources in backward.items():
        # Code that the compiler moved out of line jumps back too, but the target does not lead there again.
        reached, pending, last_pc = {head}, [head], max(pcs[source] for source in sources)
        while pending:
            new = {each for each in successors[pending.pop()] - reached if pcs[head] <= pcs[each] <= last_pc}
            reached |= new
            pending += new
        if latches := sources & reached:
            loops.append(Loop(head, pcs[head], max(pcs[latch] for latch in latches)))
    # Instructions are numbered as they first ran, which puts a caller's loop before its callee's.
    ranks = {loop: min(outer.head for outer in loops if outer.holds(loop.first_pc)) for loop in loops}
    return sorted(loops, key=lambda loop: (ranks[loop], loop.first_pc, loop.head))


@dataclass(frozen=True, eq=False)
class Iterations:
    """Iteration i is the records `starts[i]:ends[i]`, and number `turn[i]` of the visit `visit[i]`.

    A visit is one warp's run through the loop, from entering it to leaving it.
    """

    starts: Integers
    ends: Integers
    warp: Integers
    visit: Integers
    turn: Integers

    @cached_property
    def firsts(self) -> Integers:
        """The first iteration of each visit."""
        return np.flatnonzero(self.turn == 0)

    @cached_property
    def trips(self) -> Integers:
        return np.diff(self.firsts, append=len(self.turn))

    def of_records(self, places: Integers) -> Integers:
        """The iteration that holds each of these records, or -1."""
        if not len(self.starts):
            return np.full(len(places), -1)
        found = np.searchsorted(self.starts, places, "right") - 1
        return np.where((found >= 0) & (places < self.ends[found]), found, -1)

    def spread(self, values: NDArray[np.float32], outside: float, count: int) -> NDArray[np.float32]:
        """A value for each of `count` records: its iteration's, or `outside`."""
        bounds = np.concatenate([[0], np.column_stack([self.starts, self.ends]).ravel(), [count]])
        pieces = np.full(len(bounds) - 1, outside, np.float32)
        pieces[1::2] = values
        return np.repeat(pieces, np.diff(bounds))


def find_iterations(code: StaticCode, loop: Loop, records: Records) -> Iterations:
    starts = np.flatnonzero(records.instruction == loop.head)
    if not len(starts):
        return Iterations(starts, starts, starts, starts, starts)
    warp = np.searchsorted(records.warp_offsets, starts, "right") - 1
    # Under divergence the head need not follow its branch, but only a new visit reaches it from above.
    continues = (np.diff(warp, prepend=-1) == 0) & ~code.from_above(records, starts)
    visit = np.cumsum(~continues) - 1
    turn = np.arange(len(starts)) - np.flatnonzero(~continues)[visit]

    ends = np.minimum(np.append(starts[1:], len(records)), records.warp_offsets[warp + 1])
    last = np.append(~continues[1:], True)
    inside = np.flatnonzero(((code.pcs >= loop.first_pc) & (code.pcs <= loop.last_pc))[records.instruction])
    ends[last] = inside[np.searchsorted(inside, ends[last]) - 1] + 1
    return Iterations(starts, ends, warp, visit, turn)
