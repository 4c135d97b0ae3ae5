"""Turn a plan's launches into files that a simulator can read, and know what came before each."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import Footprint, L2Model
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.sampling.cost import count_waves
from gcl_sampler.simulation.priming import choose_primer, choose_primers, history_bytes, interleaved
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import file_digest
from gcl_sampler.traces import Launch, Workload, open_workload, summarise, write_grouped
from gcl_sampler.traces.reduced_list import sample_name
from gcl_sampler.traces.survey import footprints, open_survey
from gcl_sampler.traces.touched import SecondPass, is_second_pass, open_second_pass

_STAGING_PREFIX = ".staging-"


class Source(Protocol):
    """Where the traces of a plan's samples are."""

    @property
    def has_every_launch(self) -> bool:
        """If not, a failed sample has no substitute."""

    def digest(self, launch: int) -> str: ...

    def primers(self, launches: Collection[int], gpu: Gpu) -> dict[int, Footprint]: ...

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        """Grouped text with repaired EXIT masks, under plain names."""


@dataclass(frozen=True)
class WholeTraces:
    """The workload that the plan was made from."""

    workload: Workload
    table: LaunchTable
    has_every_launch: bool = True

    def digest(self, launch: int) -> str:
        return str(self.table.facts["digest"][self.table.rows(launch)].tobytes().hex())

    def primers(self, launches: Collection[int], gpu: Gpu) -> dict[int, Footprint]:
        waves = dict(zip(self.table.launches.tolist(), count_waves(self.table, gpu).tolist(), strict=True))
        in_time = (
            (launch, interleaved(footprint, waves.get(launch, 1), gpu.l2_bytes, seed=launch))
            for launch, footprint in footprints(self.workload, self.table.gpu.sm_count)
        )
        return choose_primers(in_time, set(launches), gpu.l2_bytes)

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        ready = {launch for launch in launches if self.table.facts["simulable"][self.table.rows(launch)]}
        return dict(self.workload.map(partial(_stage, directory, ready), launches))

    def require_unchanged(self) -> None:
        """Only traces whose files were touched since the last look are read again."""
        hint = "Run `gcl-sampler sample` again."
        if len(self.workload) != self.table.launch_count:
            cause = (
                f"has {len(self.workload):,} launches, but the plan was made for {self.table.launch_count:,}."
            )
            raise InputError(cause, self.workload.path, hint=hint)
        with open_survey(self.workload, self.table.gpu.sm_count) as survey:
            numbers = self.table.launches.tolist()
            unverified = [number for number in numbers if survey.cached(number) is None]
            survey.read(unverified)
            for number, digest in zip(numbers, self.table.facts["digest"], strict=True):
                facts = survey.cached(number)
                if facts is None:
                    raise survey.damage[number]
                if facts.fields["digest"].tobytes() != digest.tobytes():
                    cause = f"launch {number:,} has changed since the plan was made."
                    raise InputError(cause, self.workload.launch(number).file.name, hint=hint)


@dataclass(frozen=True)
class SecondPassTraces:
    """The samples alone, as our tracer records them, each with the memory that was touched before it."""

    recording: SecondPass
    has_every_launch: bool = False

    def digest(self, launch: int) -> str:
        return file_digest(self.recording.trace(launch))

    def primers(self, launches: Collection[int], gpu: Gpu) -> dict[int, Footprint]:
        l2_bytes = gpu.l2_bytes
        if history_bytes(l2_bytes) > self.recording.history_bytes:
            raise InputError(
                f"was recorded for a smaller L2 than this GPU's {l2_bytes / (1 << 20):g} MiB.",
                self.recording.path,
                hint="Trace it again with this GPU as --gpu, or give --no-prime.",
            )
        return {launch: self._primer(launch, l2_bytes) for launch in launches}

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        return {launch: _stage(directory, (), self._launch(launch)) for launch in launches}

    def _primer(self, launch: int, l2_bytes: int) -> Footprint:
        history = L2Model(history_bytes(l2_bytes))
        history.touch(self.recording.history(launch))
        return choose_primer(history.contents(), summarise(self._launch(launch)).footprint, l2_bytes)

    def _launch(self, launch: int) -> Launch:
        return Launch.from_file(self.recording.trace(launch), launch)


def _stage(directory: Path, ready: Collection[int], launch: Launch) -> Path:
    staged = directory / sample_name(launch.number)
    staged.unlink(missing_ok=True)
    if launch.number in ready and launch.path is not None and _is_plain_text(launch.path):
        # Some file systems have no links.
        with suppress(OSError):
            staged.symlink_to(launch.path.resolve())
            return staged
    write_grouped(launch, staged)
    return staged


def _is_plain_text(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() != ".tracez" and file.read(1) == b"-"


def open_source(plan: Plan, table: LaunchTable, traces: Path | None) -> Source:
    """The plan's own traces, or those at `traces`: the same ones moved, or a second pass of the tracer."""
    if table.traces_digest != plan.traces_digest:
        raise InputError("the plan and its launch table are of different traces.", hint="Run `sample` again.")
    if traces is not None and is_second_pass(traces):
        return SecondPassTraces(open_second_pass(traces, plan.traces_digest))
    if table.facts["one_sm"].any():
        raise InputError(
            "holds one SM of each launch, which is enough to sample but not to simulate.",
            plan.traces,
            hint="Record the samples with `gcl-sampler trace --plan PLAN -o DIR`, and give --traces DIR.",
        )
    if traces is None and not plan.traces.exists():
        raise InputError("the plan's traces are gone.", plan.traces, hint="If they moved, give --traces.")
    source = WholeTraces(open_workload(traces or plan.traces), table)
    source.require_unchanged()
    return source


@contextmanager
def staging_directory(parent: Path) -> Iterator[Path]:
    """Scratch space beside the plan, where a cluster's workers can see it. A killed run's is cleared away."""
    for earlier in parent.glob(f"{_STAGING_PREFIX}*"):
        with suppress(OSError), _opened(earlier) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(earlier)
    directory = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=parent)).absolute()
    try:
        with _opened(directory) as descriptor:
            # Where there are no locks, nobody clears directories away either.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _opened(directory: Path) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
