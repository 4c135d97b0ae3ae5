"""Every launch's facts in launch order. A trace is read only when the cache has not seen it as it is now."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gcl_sampler.gpu import Gpu, gpu_for_binary_version
from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.support.console import notice, progress
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.support.store import Store, open_store
from gcl_sampler.traces.facts import FACTS_VERSION, Facts
from gcl_sampler.traces.kernel_list import LeftOutError
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.reading import read_header
from gcl_sampler.traces.summary import Summary, summarise
from gcl_sampler.traces.workload import Workload

# Further cache entries to make from a launch while its records are at hand.
Derive = Callable[[Summary, Facts], dict[str, bytes]]
_SHOWN_DAMAGE = 5


class _Uncached:
    """A store that lasts only as long as its survey."""

    def __init__(self) -> None:
        entries: dict[str, bytes] = {}
        self.get, self.put = entries.get, entries.__setitem__


def _open_store(workload: Workload, cache: bool) -> AbstractContextManager[Store | _Uncached]:
    return open_store("launches", workload.path.resolve()) if cache else nullcontext(_Uncached())


def _binary_version(launch: Launch) -> int | None:
    try:
        return read_header(launch).binary_version
    except InputError:
        return None


def default_gpu(workload: Workload, cache: bool = True) -> Gpu:
    """The generation of the first launch or, if that is damaged, of another."""
    first = workload.launch(1)
    with _open_store(workload, cache) as store:
        try:
            key = text_digest("binary version", first.file.identity())
            if (stored := store.get(key)) is None:
                store.put(key, stored := b"%d" % read_header(first).binary_version)
            return gpu_for_binary_version(int(stored))
        except InputError:
            # In the storage's order, since each step back restarts a compressed archive.
            for _, version in workload.map(_binary_version, jobs=1):
                if version is not None:
                    return gpu_for_binary_version(version)
            raise


def _read(
    sm_count: int, derive: Derive | None, launch: Launch
) -> tuple[bytes, dict[str, bytes]] | InputError:
    try:
        summary = summarise(launch, sm_count)
    except InputError as error:
        # A traceback would keep the launch's buffers alive.
        return InputError(error.cause, error.path, error.line, error.hint)
    facts = Facts.of(summary)
    try:
        return facts.to_bytes(), derive(summary, facts) if derive else {}
    except InputError as error:
        # `derive` blames the trace by naming no file. An error that names one, such as the encoder, is fatal.
        if error.path is not None:
            raise
        return InputError(error.cause, launch.file.name)


@dataclass
class Survey:
    workload: Workload
    sm_count: int
    store: Store | _Uncached
    damage: dict[int, InputError] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Each launch's key in the store, once known. A million strings would take five times the memory.
        self._keys = np.zeros(len(self.workload) + 1, f"S{len(text_digest())}")

    def cached(self, number: int) -> Facts | None:
        """The launch's facts, or None if it is unread or damaged."""
        if number in self.damage:
            return None
        if not self._keys[number]:
            try:
                identity = self.workload.launch(number).file.identity()
            except InputError as error:
                self.damage[number] = error
                return None
            self._keys[number] = text_digest(FACTS_VERSION, self.sm_count, identity)
        stored = self.store.get(self._keys[number].decode())
        return None if stored is None else Facts.from_bytes(stored)

    def __iter__(self) -> Iterator[tuple[int, Facts | None]]:
        return ((number, self.cached(number)) for number in range(1, len(self.workload) + 1))

    def read(
        self,
        numbers: Iterable[int] | None = None,
        derive: Derive | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        """Read these launches, or all the unread ones, into the cache. Damage is noted, not raised."""
        unread = (number for number, facts in self if facts is None) if numbers is None else numbers
        wanted = [number for number in unread if number not in self.damage]
        with progress("Reading traces", len(wanted)) as advance:
            for number, read in self.workload.map(
                partial(_read, self.sm_count, derive), wanted, jobs, executor
            ):
                advance(1)
                if isinstance(read, InputError):
                    self.damage[number] = read
                    continue
                for key, value in {**read[1], self._keys[number].decode(): read[0]}.items():
                    self.store.put(key, value)

    def report_damage(self, skip_damaged: bool) -> dict[int, str]:
        """Stop at damaged launches, or say how much is left out and return each one's cause.

        Launches that the user had the tracer leave out are counted and reported, but stop nothing.
        """
        self.workload.require_whole_program(skip_damaged)
        causes = {number: self.damage[number].located_cause for number in sorted(self.damage)}
        damaged = [number for number in causes if not isinstance(self.damage[number], LeftOutError)]
        whole = len(self.workload) - len(causes)
        if not whole or (damaged and not skip_damaged):
            raise self._refusal(damaged or list(causes), whole)
        for number in damaged[:_SHOWN_DAMAGE]:
            notice(f"warning: skipping launch {number:,}: {causes[number]}")
        counts = {"damaged or missing": len(damaged), "by `trace --skip-kernel`": len(causes) - len(damaged)}
        if extents := [f"{self._extent(count)}, {reason}" for reason, count in counts.items() if count]:
            notice(f"warning: left out {', and '.join(extents)}. Results cover only the other {whole:,}.")
        return causes

    def _extent(self, count: int) -> str:
        return f"{count:,} of {len(self.workload):,} launches ({count / len(self.workload):.1%})"

    def _refusal(self, numbers: list[int], whole: int) -> InputError:
        first = self.damage[numbers[0]]
        lines = [first.hint] if first.hint else []
        lines += [self.damage[number].located_cause for number in numbers[1:2] + numbers[2:][-1:]]
        if len(self.workload) > 1:
            advice = f" Use --skip-damaged to go on with the {whole:,} whole ones." if whole else ""
            extent = self._extent(len(numbers))
            lines.append(f"Damaged or missing: {extent}, the first being launch {numbers[0]:,}.{advice}")
        return InputError(first.cause, first.path, first.line, "\n".join(lines))


@contextmanager
def open_survey(workload: Workload, sm_count: int, cache: bool = True) -> Iterator[Survey]:
    with _open_store(workload, cache) as store:
        yield Survey(workload, sm_count, store)


def footprints(workload: Workload, sm_count: int) -> Iterator[tuple[int, Footprint]]:
    """Each whole launch's footprint, in order. `sm_count` only chooses the cached survey to use."""
    with open_survey(workload, sm_count) as survey:
        for number, cached in survey:
            if cached is None and number not in survey.damage:
                survey.read()
            if facts := cached or survey.cached(number):
                yield number, facts.footprint
