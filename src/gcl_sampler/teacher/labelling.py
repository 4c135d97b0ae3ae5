"""Label programs with the built-in model. Work that is done and up to date is never repeated."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _timing
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.simulation.builtin.model import TimingModel
from gcl_sampler.support.console import progress
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.support.threads import worker_count
from gcl_sampler.teacher.labels import Labels, Lesson
from gcl_sampler.traces import Workload, read_launch


def label_all(lessons: Sequence[Lesson], directory: Path, jobs: int | None = None) -> list[Labels]:
    """Make `directory` hold the labels of these lessons and of no others. An interrupted run resumes."""
    wanted = {lesson.name for lesson in lessons}
    for path in directory.glob("*.npz"):
        with suppress(InputError):  # a file that is not ours stays
            if path.stem not in wanted and Labels.load(path).name == path.stem:
                path.unlink()
    labelled = []
    # Processes, since generating a kernel is mostly Python.
    pool = ProcessPoolExecutor(worker_count(jobs))
    try:
        with progress("Labelling programs", len(lessons)) as advance:
            for labels in pool.map(partial(label, directory=directory), lessons):
                labelled.append(labels)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return labelled


def label(lesson: Lesson, directory: Path) -> Labels:
    """The lesson's labels, from `directory` if they are up to date there, or else simulated and saved."""
    workload, path = lesson.workload(), directory / f"{lesson.name}.npz"
    machines = [design.machine for design in lesson.designs]
    traces = [file.identity() for file in workload.files]
    digest = text_digest(_model_digest(), lesson, machines, traces)
    with suppress(InputError):
        if (stored := Labels.load(path)).digest == digest:
            return stored
    labels = Labels(**vars(lesson), counters=simulate_designs(workload, machines), digest=digest)
    labels.save(path)
    return labels


def simulate_designs(workload: Workload, machines: Sequence[Machine]) -> dict[str, NDArray[np.float64]]:
    """Each counter as [machines, launches]. A launch is read once, and held while every machine runs it."""
    workload.require_whole_program()
    models = [TimingModel(machine) for machine in machines]
    rows = []
    for launch in map(workload.launch, range(1, len(workload) + 1)):
        header, stream = read_launch(launch)
        if header.one_sm:
            raise InputError("holds only one SM's blocks, so it cannot be simulated.", launch.file.name)
        batches = list(stream)
        rows.append([model.run(header, batches).counters for model in models])
    return {
        column: np.array([[counters[column] for counters in row] for row in rows], np.float64).T
        for column in rows[0][0]
    }


@cache
def _model_digest() -> str:
    return file_digest(Path(_timing.__file__))
