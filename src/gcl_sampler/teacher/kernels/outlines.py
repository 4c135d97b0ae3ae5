"""What a generated kernel does, before it has instructions: phases that read, compute and write.

A kernel follows one of the usual plans of GPU code, such as a stencil or a tiled product, with every detail
drawn at random. The weights say how often each choice is drawn. They are a judgement of what is common, and
need only give every behaviour enough examples.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import count

from gcl_sampler.teacher.kernels.code import Unevenness
from gcl_sampler.teacher.kernels.dice import Dice
from gcl_sampler.teacher.kernels.patterns import Condition, Split, Stream, Walk

_BLOCK_THREADS = {
    8: 1,
    16: 2,
    32: 8,
    64: 12,
    96: 2,
    100: 1,
    128: 26,
    192: 3,
    256: 30,
    384: 2,
    512: 8,
    1024: 4,
}
_MAIN_ARITHMETIC = {"float": 55, "integer": 30, "double": 7, "half": 5, "special": 3}
# The chance that a kind of arithmetic is mixed in beside the main one.
_SIDE_ARITHMETIC = {
    **{"integer": 0.7, "float": 0.3, "special": 0.3, "convert": 0.2},
    **{"uniform": 0.25, "shuffle": 0.08, "double": 0.04, "half": 0.03},
}
_GLOBAL_WALKS = {
    **{Walk.GRID_STRIDE: 36, Walk.BLOCK_CHUNK: 12, Walk.OWN_ROW: 7, Walk.SHARED_ROW: 6, Walk.COLUMN: 7},
    **{Walk.TILE: 8, Walk.BROADCAST: 6, Walk.REVISIT: 6, Walk.TABLE: 5, Walk.GATHER: 4, Walk.NEARBY: 3},
}
_WRITE_WALKS = {Walk.GRID_STRIDE: 60, Walk.BLOCK_CHUNK: 15, Walk.TILE: 12, Walk.OWN_ROW: 7, Walk.GATHER: 6}
_RANDOM_WALKS = {Walk.TABLE: 4, Walk.GATHER: 4, Walk.NEARBY: 3}
_SHARED_WALKS = {
    Walk.GRID_STRIDE: 45,
    Walk.BROADCAST: 15,
    Walk.SHARED_ROW: 15,
    Walk.COLUMN: 15,
    Walk.TABLE: 10,
}
_UNEVENNESS: dict[Unevenness, float] = {"even": 76, "blocks": 6, "warps": 6, "threads": 7, "triangle": 5}


@dataclass(frozen=True)
class Phase:
    """A loop whose body reads, computes and writes. Without writes it adds its result to accumulators."""

    reads: tuple[Stream, ...] = ()
    operations: int = 0
    writes: tuple[Stream, ...] = ()
    atomic: bool = False  # its writes are
    trips: int = 1
    copies: int = 1  # of the body, by unrolling
    unevenness: Unevenness = "even"
    condition: Condition | None = None
    arithmetic: Mapping[str, float] | None = None  # in place of the kernel's
    barrier: bool = False  # after the loop


@dataclass(frozen=True)
class Passage:
    """Phases that are repeated together."""

    phases: tuple[Phase, ...]
    rounds: int = 1


@dataclass(frozen=True)
class Outline:
    plan: str
    passages: tuple[Passage, ...]
    arithmetic: Mapping[str, float]  # the weight of each kind
    block_threads: int
    working: Condition | None  # the other threads exit at once

    @property
    def phases(self) -> list[Phase]:
        return [phase for passage in self.passages for phase in passage.phases]


def draw_outline(dice: Dice) -> Outline:
    return _Outliner(dice).outline()


class _Outliner:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._arrays = count()
        self._block_threads = dice.weighted(_BLOCK_THREADS)

    def outline(self) -> Outline:
        dice = self._dice
        plans: dict[Callable[[], list[Passage]], float] = {
            **{self._elementwise: 18, self._stencil: 8, self._accumulation: 14, self._iteration: 10},
            **{self._tiled_product: 12, self._tensor_product: 4, self._reduction: 8, self._sweep: 6},
            **{self._traversal: 9, self._histogram: 5, self._medley: 8},
        }
        plan = dice.weighted(plans)
        passages = tuple(plan())
        arithmetic = {
            kind: dice.log_uniform(0.04, 0.7) for kind, p in _SIDE_ARITHMETIC.items() if dice.chance(p)
        }
        arithmetic[dice.weighted(_MAIN_ARITHMETIC)] = 1
        synchronises = any(phase.barrier for passage in passages for phase in passage.phases)
        working = None
        if dice.chance(0.12):
            split = Split.BLOCKS if synchronises else dice.choice([Split.THREADS, Split.WARPS, Split.BLOCKS])
            working = Condition(split, dice.log_uniform(0.05, 0.9), salt=next(self._arrays))
        return Outline(plan.__name__.strip("_"), passages, arithmetic, self._block_threads, working)

    def _elementwise(self) -> list[Passage]:
        dice = self._dice
        reads = self._reads(dice.size(1, 6) if dice.chance(0.93) else 0)
        phase = Phase(reads, dice.size(1, 60), self._writes(reads), condition=self._condition(0.25))
        return [Passage((self._looped(phase, 16) if dice.chance(0.35) else phase,))]

    def _stencil(self) -> list[Passage]:
        dice = self._dice
        centre = self._global({Walk.GRID_STRIDE: 3, Walk.TILE: 1})
        row = centre.span if centre.walk is Walk.TILE else dice.size(32, 2048)
        offsets = [row * down + across for down in (1, 0, 2, 3, 4) for across in (1, 0, 2, 3, 4)]
        neighbours = dice.sample(offsets[: dice.choice([9, 15, 25])], dice.size(3, 9))
        reads = (*(replace(centre, offset=offset) for offset in neighbours), *self._reads(dice.randint(0, 2)))
        writes = tuple(replace(centre, array=next(self._arrays)) for _ in range(dice.size(1, 9)))
        phase = Phase(reads, len(reads) * dice.size(1, 12), writes, condition=self._condition(0.2))
        return [Passage((self._looped(phase, 8) if dice.chance(0.25) else phase,))]

    def _accumulation(self) -> list[Passage]:
        reads = self._reads(self._dice.size(1, 3))
        phase = Phase(reads, self._dice.size(1, 24), condition=self._condition(0.15))
        return [Passage((self._looped(phase, 96),)), self._result()]

    def _iteration(self) -> list[Passage]:
        """Long arithmetic on a few inputs, which may spill to local memory."""
        dice = self._dice
        stack = Stream("local", 0, dice.choice([Walk.BROADCAST, Walk.TABLE]), span=dice.size(2, 64))
        spills = (stack,) * dice.size(1, 3) if dice.chance(0.3) else ()
        phases = [Phase(spills, dice.size(6, 120), spills[:1], condition=self._condition(0.2))]
        phases += [
            Phase((), dice.size(4, 60), condition=self._condition(1)) for _ in range(dice.size(1, 3) - 1)
        ]
        if len(phases) == 1:
            work = Passage((self._looped(phases[0], 64),))
        else:
            work = Passage(tuple(phases), dice.size(2, 24))
        return [Passage((Phase(self._reads(dice.size(1, 4))),)), work, self._result()]

    def _tiled_product(self) -> list[Passage]:
        dice = self._dice
        reads = tuple(self._shared() for _ in range(dice.size(1, 3)))
        use = Phase(
            reads, dice.size(1, 24), trips=dice.size(1, 8), copies=dice.power_of_two(1, 16), barrier=True
        )
        return [Passage((self._staging(), use), dice.size(1, 16)), self._result()]

    def _tensor_product(self) -> list[Passage]:
        dice = self._dice
        fragments = (Stream("shared", 0, Walk.GRID_STRIDE, 16),) * dice.size(1, 4)
        arithmetic = {"tensor": 1, "integer": dice.log_uniform(0.05, 1)}
        use = Phase(fragments, dice.size(2, 16), copies=dice.size(1, 4), arithmetic=arithmetic, barrier=True)
        return [Passage((self._staging(), use), dice.size(1, 24)), self._result()]

    def _reduction(self) -> list[Passage]:
        dice = self._dice
        gathering = Phase(self._reads(dice.size(1, 2)), dice.size(1, 12))
        passages = [Passage((self._looped(gathering, 32) if dice.chance(0.6) else gathering,))]
        if dice.chance(0.5):
            cell = Stream("shared", 0, Walk.GRID_STRIDE, run=dice.choice([1, 1, 2]))
            level = Phase((cell, cell), 1, (cell,), condition=Condition(Split.HALVING), barrier=True)
            levels = self._block_threads.bit_length() - 1
            passages += [Passage((Phase(writes=(cell,), barrier=True),)), Passage((level,), levels)]
            leaders = Condition(Split.LEADERS)
        else:
            passages.append(Passage((Phase(operations=5 * dice.size(1, 3), arithmetic={"shuffle": 1}),)))
            leaders = Condition(Split.LANE_ZERO)
        if dice.chance(0.3):  # every thread uses the total, as in a softmax
            return [*passages, *self._elementwise()]
        atomic = dice.chance(0.5)
        total = Stream("global", next(self._arrays), Walk.BROADCAST if atomic else Walk.SHARED_ROW, span=32)
        return [*passages, Passage((Phase(writes=(total,), atomic=atomic, condition=leaders),))]

    def _sweep(self) -> list[Passage]:
        """Many short steps on shared memory with a barrier after each, as in a sort or a wavefront."""
        dice = self._dice
        cells = tuple(self._shared() for _ in range(dice.size(1, 5)))
        step = Phase(
            cells, dice.size(1, 20), cells[: dice.size(1, 2)], condition=self._condition(0.6), barrier=True
        )
        unloading = Phase(cells[:1], 0, self._writes(()), copies=dice.size(1, 4))
        return [Passage((self._staging(),)), Passage((step,), dice.size(3, 64)), Passage((unloading,))]

    def _traversal(self) -> list[Passage]:
        """Loads whose addresses come from loads, as in a graph or a sparse matrix."""
        dice = self._dice
        edges = self._global({Walk.OWN_ROW: 3, Walk.GRID_STRIDE: 2, Walk.SHARED_ROW: 1, Walk.GATHER: 1})
        hops = (replace(self._global(_RANDOM_WALKS), indirect=True) for _ in range(dice.size(1, 3)))
        visit = Phase((edges, *hops), dice.size(1, 12), trips=dice.size(1, 16), copies=dice.size(1, 3))
        if dice.chance(0.35):
            visit = replace(visit, writes=(self._global(_RANDOM_WALKS),), atomic=dice.chance(0.5))
        unevenness: Unevenness = dice.choice(["even", "threads", "threads", "warps"])
        visit = replace(visit, unevenness=unevenness, condition=self._condition(0.3))
        return [Passage((Phase(self._reads(dice.size(1, 2))),)), Passage((visit,)), self._result()]

    def _histogram(self) -> list[Passage]:
        dice = self._dice
        private = dice.chance(0.4)
        bins = Stream(
            "shared" if private else "global", next(self._arrays), Walk.TABLE, span=dice.size(1, 8192)
        )
        counting = Phase(self._reads(1), dice.size(1, 16), (bins,), True, condition=self._condition(0.4))
        counting = replace(self._looped(counting, 8) if dice.chance(0.5) else counting, barrier=private)
        if not private:
            return [Passage((counting,))]
        totals = Stream("global", next(self._arrays), Walk.COLUMN, span=self._block_threads)
        return [Passage((counting, Phase((self._shared(),), 0, (totals,), atomic=True)))]

    def _medley(self) -> list[Passage]:
        """Phases of any kind, for the code that follows no plan."""
        dice, phases = self._dice, []
        for _ in range(dice.randint(2, 4)):
            reads = tuple(
                self._shared() if dice.chance(0.3) else self._global() for _ in range(dice.size(1, 5) - 1)
            )
            writes = dice.choice([(), (self._shared(),), self._writes(reads)])
            phase = Phase(reads, dice.size(1, 40), writes, dice.chance(0.08), condition=self._condition(0.35))
            phase = self._looped(phase, 8) if dice.chance(0.3) else phase
            phases.append(replace(phase, barrier=dice.chance(0.3)))
        return [Passage(tuple(phases), dice.size(1, 6)), self._result()]

    def _staging(self) -> Phase:
        """Copy from global to shared memory, and wait for the whole block."""
        reads = self._reads(self._dice.size(1, 4))
        cells = tuple(Stream("shared", 0, Walk.GRID_STRIDE, read.width) for read in reads)
        return Phase(
            reads, 0, cells, copies=self._dice.size(1, 2), condition=self._condition(0.1), barrier=True
        )

    def _result(self) -> Passage:
        return Passage((Phase((), self._dice.size(1, 12), self._writes(())),))

    def _looped(self, phase: Phase, most_trips: int) -> Phase:
        dice = self._dice
        copies = dice.weighted({1: 5, 2: 1, 4: 3, 8: 1}) if len(phase.reads) + phase.operations < 24 else 1
        trips = max(2, dice.size(2, most_trips) // copies)
        return replace(phase, trips=trips, copies=copies, unevenness=dice.weighted(_UNEVENNESS))

    def _condition(self, probability: float) -> Condition | None:
        dice = self._dice
        if not dice.chance(probability):
            return None
        split = dice.weighted({Split.THREADS: 5, Split.WARPS: 2, Split.BLOCKS: 1, Split.LEADERS: 2})
        return Condition(
            split, dice.log_uniform(0.02, 0.95), dice.size(1, self._block_threads), next(self._arrays)
        )

    def _reads(self, number: int) -> tuple[Stream, ...]:
        """Most kernels go through all their arrays in one way."""
        first = self._global()
        return tuple(
            replace(first, array=next(self._arrays)) if self._dice.chance(0.6) else self._global()
            for _ in range(number)
        )

    def _writes(self, reads: tuple[Stream, ...]) -> tuple[Stream, ...]:
        in_place = [read for read in reads if read.memory == "global" and read.walk in _WRITE_WALKS]
        if in_place and self._dice.chance(0.4):
            return tuple(in_place[: self._dice.size(1, 2)])
        first = self._global(_WRITE_WALKS)
        return tuple(replace(first, array=next(self._arrays)) for _ in range(self._dice.size(1, 3)))

    def _global(self, walks: Mapping[Walk, float] = _GLOBAL_WALKS) -> Stream:
        dice = self._dice
        walk, width = dice.weighted(walks), dice.weighted({1: 3, 2: 3, 4: 70, 8: 12, 16: 12})
        span = dice.power_of_two(16, 4096) if dice.chance(0.6) else dice.size(16, 4096)
        run = 1
        match walk:
            case Walk.GRID_STRIDE if dice.chance(0.15):
                run = dice.choice([2, 2, 3, 4, 8, 32, span])
            case Walk.OWN_ROW:
                run = dice.choice([1, 4, span])
            case Walk.TILE:
                run, span = dice.power_of_two(4, 32), max(span, 32)
            case Walk.TABLE:
                run, span = dice.choice([1, 1, 1, 4, 8, 32]), dice.size(16, 1 << 17)
            case Walk.GATHER:
                run, span = dice.choice([1, 1, 1, 4, 8, 32]), dice.size(1, 32)
        offset = dice.randint(1, 31) if dice.chance(0.12) else 0
        return Stream("global", next(self._arrays), walk, width, span, run, offset)

    def _shared(self) -> Stream:
        dice = self._dice
        walk, width = dice.weighted(_SHARED_WALKS), dice.weighted({4: 75, 8: 8, 16: 17})
        conflicts = dice.power_of_two(2, 32) if walk is Walk.GRID_STRIDE and dice.chance(0.3) else 1
        span = dice.power_of_two(8, 32) if walk in (Walk.SHARED_ROW, Walk.COLUMN) else 1024
        return Stream("shared", next(self._arrays), walk, width, span, conflicts)
