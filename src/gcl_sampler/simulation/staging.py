"""Turn a plan's launches into files that a simulator can read, and know what came before each."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.l2 import L2Layout
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.simulation.priming import StartState, Touches, history_bytes, states_before, touches_of
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, file_digest
from gcl_sampler.traces import Launch, Workload, open_workload, write_grouped
from gcl_sampler.traces.reduced_list import REDUCED_DIRECTORY, sample_name
from gcl_sampler.traces.survey import footprints, open_survey
from gcl_sampler.traces.touched import SecondPass, is_second_pass, open_second_pass


class Source(Protocol):
    """Where the traces of a plan's samples are."""

    @property
    def has_every_launch(self) -> bool:
        """If not, a failed sample has no substitute."""

    def digest(self, launch: int) -> str: ...

    def l2_states(self, launches: Collection[int], gpu: Gpu, layout: L2Layout) -> Iterator[StartState]:
        """Each launch's state, in launch order. One can take a megabyte, so they come one at a time."""

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        """Grouped text with repaired EXIT masks, under plain names."""


@dataclass(frozen=True)
class WholeTraces:
    """The workload that the plan was made from. `unpacked` is a directory that may hold staged samples."""

    workload: Workload
    table: LaunchTable
    jobs: int | None = None
    unpacked: Path | None = None
    has_every_launch: bool = True

    def digest(self, launch: int) -> str:
        return str(self.table.facts["digest"][self.table.rows(launch)].tobytes().hex())

    def l2_states(self, launches: Collection[int], gpu: Gpu, layout: L2Layout) -> Iterator[StartState]:
        return states_before(self._touches(gpu), set(launches), layout)

    def _touches(self, gpu: Gpu) -> Iterator[Touches]:
        rows = {launch: row for row, launch in enumerate(self.table.launches.tolist())}
        for launch, footprint in footprints(self.workload, self.table.gpu.sm_count):
            if launch in rows:
                yield touches_of(launch, footprint, self.table.facts[rows[launch]], gpu)
            else:
                yield Touches(launch, footprint, footprint)

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        ready = {launch for launch in launches if self.table.facts["simulable"][self.table.rows(launch)]}
        linked = {launch: path for launch in ready if (path := self._link_unpacked(launch, directory))}
        others = [launch for launch in launches if launch not in linked]
        return linked | dict(self.workload.map(partial(stage_launch, directory, ready), others, self.jobs))

    def _link_unpacked(self, launch: int, directory: Path) -> Path | None:
        """The copy may have been moved to other addresses or edited, so its digest is checked."""
        if self.unpacked is None:
            return None
        copy, staged = self.unpacked / sample_name(launch), directory / sample_name(launch)
        with suppress(OSError):
            if copy.is_file() and not copy.is_symlink() and file_digest(copy) == self.digest(launch):
                staged.unlink(missing_ok=True)
                staged.hardlink_to(copy)
                return staged
        return None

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
            survey.read(unverified, jobs=self.jobs)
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

    def l2_states(self, launches: Collection[int], gpu: Gpu, layout: L2Layout) -> Iterator[StartState]:
        l2_bytes = gpu.l2_bytes
        if history_bytes(l2_bytes) > self.recording.history_bytes:
            raise InputError(
                f"was recorded for a smaller L2 than this GPU's {l2_bytes / (1 << 20):g} MiB.",
                self.recording.path,
                hint="Trace it again with this GPU as --gpu, or give --no-prime.",
            )
        return (StartState(launch, self.recording.history(launch)) for launch in sorted(launches))

    def stage(self, launches: Collection[int], directory: Path) -> dict[int, Path]:
        return {launch: stage_launch(directory, (), self._launch(launch)) for launch in launches}

    def _launch(self, launch: int) -> Launch:
        return Launch.from_file(self.recording.trace(launch), launch)


def stage_launch(directory: Path, ready: Collection[int], launch: Launch) -> Path:
    """The launches in `ready` need no repair, so they are linked if they are plain text, or else unpacked."""
    staged = directory / sample_name(launch.number)
    staged.unlink(missing_ok=True)
    if launch.number not in ready:
        write_grouped(launch, staged)
        return staged
    if launch.path is not None and _is_plain_text(launch.path):
        # Some file systems have no links.
        with suppress(OSError):
            staged.symlink_to(launch.path.resolve())
            return staged
    with atomic_write(staged, "wb") as file:
        file.writelines(launch.file.chunks())
    return staged


def _is_plain_text(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() != ".tracez" and file.read(1) == b"-"


def open_source(
    plan: Plan, table: LaunchTable, traces: Path | None, jobs: int | None, directory: Path | None = None
) -> Source:
    """The plan's own traces, or those at `traces`: the same ones moved, or a second pass of the tracer.

    The samples in the reduced list of the plan's `directory` need not be unpacked again.
    """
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
    unpacked = directory / REDUCED_DIRECTORY if directory else None
    source = WholeTraces(open_workload(traces or plan.traces), table, jobs, unpacked)
    source.require_unchanged()
    return source
