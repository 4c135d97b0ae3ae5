"""A plan's directory, which may also hold files of the user's.

Three rules hold after every change:

- Only files that we made are replaced or removed. They are known by their content.
- The results, the reduced list and the report there all belong to the plan there.
- No results are lost. Those that make way move to a directory under `earlier/`, together with their plan.
"""

import filecmp
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.plans import reduced_list
from gcl_sampler.plans.locks import exclusive, scratch_directory
from gcl_sampler.plans.logs import Logs, move_logs, remove_logs, write_logs
from gcl_sampler.plans.plan import PLAN_FILE, Plan
from gcl_sampler.plans.provenance import Provenance, describes, read_record, record_path
from gcl_sampler.plans.question import BASELINE
from gcl_sampler.plans.results import RESULTS_FILE, Results
from gcl_sampler.plans.table import TABLE_FILE, LaunchTable
from gcl_sampler.plans.tracer_settings import TRACER_FILES, is_tracer_settings, tracer_settings
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, file_digest, text_digest
from gcl_sampler.support.outputs import Recogniser, check_output, document_with, head, is_page

REPORT_FILE = "report.html"
DEPLOYMENT_FILE = "deployment.json"
EARLIER_DIRECTORY = "earlier"

Inputs = Collection[Path | str | None]
Stage = Callable[[Path], Sequence[Path | str]]
"""Makes a reduced list's traces in the scratch directory that it is given, and returns them in order."""

_is_deployment = document_with("format_version", "carried_from", "far_launches")


@dataclass(frozen=True)
class Answer:
    """What one design's simulation came to. There are no results if no sample worked."""

    record: Provenance
    results: Results | None
    logs: Mapping[int, Logs]


@dataclass(frozen=True)
class PlanDirectory:
    path: Path

    @classmethod
    def open(cls, path: Path | str) -> tuple["PlanDirectory", Plan]:
        """The directory and its plan. `path` is the directory or its plan.json."""
        path = Path(path)
        return cls(path.parent if path.is_file() else path), Plan.load(path)

    def table(self, plan: Plan) -> LaunchTable:
        table = LaunchTable.load(self.path)
        if table.traces_digest != plan.traces_digest or table.launch_count != plan.launch_count:
            hint = "Run `gcl-sampler sample` again."
            raise InputError("belongs to another plan.", self.path / TABLE_FILE, hint=hint)
        return table

    def results_path(self, design: str = BASELINE) -> Path:
        return self.path / (f"results.{design}.csv" if design else RESULTS_FILE)

    def results_files(self) -> dict[str, Path]:
        """The results that exist, ours or not, by design. The baseline comes first."""
        return {name: path for name in self._designs("csv") if (path := self.results_path(name)).is_file()}

    def logs_path(self, design: str = BASELINE) -> Path:
        return self.path / (f"logs.{design}" if design else "logs")

    @property
    def report_path(self) -> Path:
        return self.path / REPORT_FILE

    @property
    def earlier_path(self) -> Path:
        return self.path / EARLIER_DIRECTORY

    @property
    def has_results(self) -> bool:
        """Whether one of our simulations has left results here."""
        return any(record.cycles for record in self._records().values())

    def holds(self, plan: Plan) -> bool:
        """Whether this is the plan that is here, wherever its traces now are, and with any lead-in."""
        present = self.stored_plan()
        incidental = {"traces": plan.traces, "lead_in": plan.lead_in}
        return present is not None and present.model_copy(update=incidental) == plan

    # Commands call these checks before their work starts, so that a refusal costs nothing.

    def check_plan_output(self, inputs: Inputs = (), traces: Iterable[Path] = ()) -> None:
        if os.path.lexists(self.path) and not self.path.is_dir():
            raise InputError("is a file, but a plan is a directory.", self.path)
        check_output(self.path / PLAN_FILE, _is_plan, inputs)
        check_output(self.path / TABLE_FILE, _is_table, inputs)
        for name in TRACER_FILES:
            check_output(self.path / name, is_tracer_settings, inputs)
        reduced_list.check_inputs(self.path, traces)
        self._check_room_for_earlier()

    def check_results_output(self, designs: Iterable[str], inputs: Inputs = ()) -> None:
        for design in designs:
            results = self.results_path(design)
            check_output(results, _is_results, inputs)
            check_output(record_path(results), _is_record, inputs)
        self._check_room_for_earlier()

    def check_report_output(self, inputs: Inputs = ()) -> None:
        check_output(self.report_path, is_page, inputs)

    def check_deployment_output(self) -> None:
        check_output(self.path / DEPLOYMENT_FILE, _is_deployment)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary directory beside the plan, where a cluster's workers can see it."""
        self.path.mkdir(parents=True, exist_ok=True)
        with scratch_directory(self.path) as directory:
            yield directory

    def save_plan(self, plan: Plan, table: LaunchTable, stage: Stage | None = None) -> None:
        """If the plan is the one that is here already, its results stay."""
        self.check_plan_output()
        self.path.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path):
            if not self.holds(plan):
                self._make_way_for_plan()
            self._write_companions(plan, table)
            self._write_reduced_list(stage)
            plan.save(self.path)

    def save_results(
        self, plan: Plan, table: LaunchTable, answers: Mapping[str, Answer], stage: Stage | None = None
    ) -> None:
        """Keep each design's answer. `plan` is what was simulated, and replaces any other that is here."""
        with self.scratch() as scratch:
            fresh = PlanDirectory(scratch)
            for design, answer in answers.items():
                answer.record.save(fresh.results_path(design))
                if answer.results is not None:
                    answer.results.save(fresh.results_path(design))
            with exclusive(self.path):
                self.check_results_output(answers)
                if not self.holds(plan):
                    self._make_way_for_plan()
                if is_rewritten := not self._is_complete(plan):
                    self._write_companions(plan, table)
                    plan.save(self.path)
                self._take_results(fresh, answers)
                for design, answer in answers.items():
                    write_logs(self.logs_path(design), answer.logs)
                # It comes last because it takes the most room, and nothing else depends on it.
                if is_rewritten:
                    self._write_reduced_list(stage)

    def save_report(self, page: bytes) -> None:
        self.check_report_output()
        with atomic_write(self.report_path, "wb") as file:
            file.write(page)

    def save_deployment(self, document: Mapping[str, object]) -> None:
        self.check_deployment_output()
        with atomic_write(self.path / DEPLOYMENT_FILE) as file:
            file.write(json.dumps(document) + "\n")

    def _designs(self, suffix: str) -> list[str]:
        sweeps = (path.stem.removeprefix("results.") for path in self.path.glob(f"results.?*.{suffix}"))
        return [BASELINE, *sorted(sweeps)]

    def _records(self) -> dict[str, Provenance]:
        found = ((design, read_record(self.results_path(design))) for design in self._designs("json"))
        return {design: record for design, record in found if record}

    def _check_room_for_earlier(self) -> None:
        if self.has_results:
            check_output(self.earlier_path, Path.is_dir)

    def stored_plan(self) -> Plan | None:
        """None if there is no plan here, or none that can be read."""
        try:
            return Plan.load(self.path)
        except InputError:
            return None

    def _is_complete(self, plan: Plan) -> bool:
        """Whether this very plan is here, with its table."""
        try:
            self.table(plan)
        except InputError:
            return False
        return self.stored_plan() == plan

    def _holds_same(self, design: str, other: "PlanDirectory") -> bool:
        ours, theirs = self.results_path(design), other.results_path(design)
        pairs = ((ours, theirs), (record_path(ours), record_path(theirs)))
        return all(one.is_file() and two.is_file() and filecmp.cmp(one, two, False) for one, two in pairs)

    def _make_way_for_plan(self) -> None:
        """Clear the old plan away. The caller writes plan.json last, so a crash never mixes two plans."""
        check_output(self.path / PLAN_FILE, _is_plan)
        self._remove(REPORT_FILE, is_page)
        self._put_away({BASELINE, *self._records()})
        self._remove(DEPLOYMENT_FILE, _is_deployment)
        (self.path / PLAN_FILE).unlink(missing_ok=True)
        reduced_list.remove_reduced_list(self.path)

    def _write_companions(self, plan: Plan, table: LaunchTable) -> None:
        table.save(self.path)
        for name, text in tracer_settings(plan).items():
            if head(path := self.path / name) and not is_tracer_settings(path):
                notice(f"warning: {path} is not ours, so it was not updated for the plan's samples.")
                continue
            with atomic_write(path) as file:
                file.write(text)

    def _write_reduced_list(self, stage: Stage | None) -> None:
        if stage is None:
            return
        if obstacle := reduced_list.obstacle(self.path):
            notice(f"note: {obstacle} is not ours, so no reduced kernel list was written.")
            return
        with self.scratch() as scratch:
            if staged := stage(scratch):
                reduced_list.remove_reduced_list(self.path)
                reduced_list.install_reduced_list(self.path, staged)

    def _take_results(self, fresh: "PlanDirectory", designs: Iterable[str]) -> None:
        changed = [design for design in designs if not self._holds_same(design, fresh)]
        if changed:
            self._remove(REPORT_FILE, is_page)
            self._put_away(changed)
        for results in map(fresh.results_path, changed):
            # The record comes first, since results without it would look foreign.
            for file in filter(Path.exists, (record_path(results), results)):
                file.replace(self.path / file.name)

    def _remove(self, name: str, is_ours: Recogniser) -> None:
        if (path := self.path / name).is_file() and is_ours(path):
            path.unlink()

    def _put_away(self, designs: Collection[str]) -> None:
        """Move these designs' results and logs to `earlier/`. Those of a run that all failed are deleted."""
        records = {design: record for design, record in self._records().items() if design in designs}
        if kept := {design: record for design, record in records.items() if record.cycles}:
            target = PlanDirectory(self.earlier_path / self._earlier_name(kept))
            self._copy_plan(target)
            for design, record in kept.items():
                results = self.results_path(design)
                shutil.copyfile(record_path(results), record_path(target.results_path(design)))
                if describes(record, results):
                    shutil.move(results, target.results_path(design))
                move_logs(self.logs_path(design), target.logs_path(design))
            notice(f"note: the earlier results are kept in {target.path}.")
        for design in records:
            record_path(self.results_path(design)).unlink()
        for design in designs:
            remove_logs(self.logs_path(design))

    def _earlier_name(self, records: Mapping[str, Provenance]) -> str:
        """The same results get the same name, so going back and forth between two GPUs fills no disk."""
        results = [self.results_path(design) for design in records]
        files = filter(Path.is_file, [self.path / PLAN_FILE, *results, *map(record_path, results)])
        digest = text_digest(*records, *map(file_digest, files))
        first = next(iter(records.values()))
        words = re.findall(r"[A-Za-z0-9_]+", f"{first.simulator} {first.gpu_name.replace('.config', '')}")
        return f"{'-'.join(words)[:80]}-{digest[:8]}"

    def _copy_plan(self, target: "PlanDirectory") -> None:
        target.path.mkdir(parents=True, exist_ok=True)
        if (plan := self.stored_plan()) is None:
            return
        if (table := self.path / TABLE_FILE).is_file() and not (target.path / TABLE_FILE).exists():
            # A table is replaced whole and never changed in place, so a link is as good as a copy.
            try:
                (target.path / TABLE_FILE).hardlink_to(table.resolve())
            except OSError:
                shutil.copyfile(table, target.path / TABLE_FILE)
        plan.save(target.path)


def _is_plan(path: Path) -> bool:
    """A plan is known by its first lines, so that one that was cut short can still be replaced."""
    as_written = re.match(rb'\{\n "format_version": \d+,\n "method": "[^"]*",\n "seed"', head(path))
    return bool(as_written) or document_with("format_version", "traces_digest", "samples")(path)


def _is_table(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {"description.npy", "facts.npy", "behaviour.npy"} <= set(archive.namelist())
    # A damaged table is known by the plan beside it.
    return path.is_file() and _is_plan(path.with_name(PLAN_FILE))


def _is_results(path: Path) -> bool:
    return (record := read_record(path)) is not None and describes(record, path)


def _is_record(path: Path) -> bool:
    return read_record(path.with_suffix(".csv")) is not None
