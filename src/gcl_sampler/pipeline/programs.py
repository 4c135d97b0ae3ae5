"""Join the stages' datasets with their labels: the teacher's, and the truth or profile of each workload."""

from functools import cache
from pathlib import Path

import numpy as np

from gcl_sampler.encoder.bounds import Bounds
from gcl_sampler.encoder.demands import demands_of
from gcl_sampler.encoder.placement import Floats
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params, Split, WorkloadEntry
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.teacher.labels import Labels, read_labels
from gcl_sampler.traces import open_workload
from gcl_sampler.training.programs import DesignCycles, TrainingProgram
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.measurements import load_measurements

_USUAL_EXCESS = 1.5
_LEAST_LAUNCH_LATENCY = 2000


def load_programs(params: Params, outputs: Outputs, split: Split) -> list[TrainingProgram]:
    """The split's workloads, then their other generations, then its generated kernels."""
    taught = {labels.name: labels for labels in read_labels(outputs.labels) if labels.split == split}
    programs = [
        traced_program(Dataset.load(outputs.dataset(params, name)), entry, taught.get(name))
        for name, entry in sorted(params.of_split(split).items())
    ]
    programs += [
        traced_program(Dataset.load(outputs.examples / f"{name}.npz"), entry)
        for name, entry in sorted(params.other_generations().items())
        if entry.split == split
    ]
    programs += [
        TrainingProgram(
            Dataset.load(outputs.examples / f"{name}.npz"), _taught_cycles(labels), generated=True
        )
        for name, labels in taught.items()
        if isinstance(labels.source, int)
    ]
    return programs


def traced_program(dataset: Dataset, entry: WorkloadEntry, labels: Labels | None = None) -> TrainingProgram:
    """Label a workload with its truth and the teacher's cycles. On the same design, the truth wins."""
    measured = _measured_cycles(dataset, entry)
    taught = _taught_cycles(labels) if labels else []
    others = [one for one in taught if not measured or one.design != measured.design]
    return TrainingProgram(dataset, [measured, *others] if measured else others)


def _taught_cycles(labels: Labels) -> list[DesignCycles]:
    pairs = zip(labels.designs, labels.cycles, strict=True)
    return [DesignCycles(parameters_of(design.machine), cycles) for design, cycles in pairs]


def _measured_cycles(dataset: Dataset, entry: WorkloadEntry) -> DesignCycles | None:
    if not (path := entry.find_truth()) or not dataset.counts:
        return None
    gpu = dataset.counts.gpu
    table = cache(lambda: analyse(open_workload(entry.traces), gpu=gpu))
    measurements = load_measurements(path, dataset.launch_count, table)
    launches = measurements.results.launches
    cycles = np.full(max(dataset.launch_count, launches.max(initial=0)), np.nan)
    cycles[launches - 1] = measurements.results.counters[CYCLES]
    if not (cycles[dataset.launches - 1] > 0).any():
        raise InputError(f"gives cycles for none of the launches of {dataset.workload}.", path)
    design = parameters_of(gpu)
    if not measurements.from_hardware:
        _warn_of_launch_latency(
            path, cycles[dataset.launches - 1], Bounds(demands_of(dataset.counts), design)
        )
    return DesignCycles(design, cycles, measured=True, relative=measurements.from_hardware)


def _warn_of_launch_latency(path: Path, cycles: Floats, bounds: Bounds) -> None:
    """Warn if even the quickest launch far exceeds its analytic bounds, which shows a fixed latency."""
    excess = np.nanmin(cycles - _USUAL_EXCESS * bounds.cycles)
    if excess > _LEAST_LAUNCH_LATENCY:
        notice(
            f"warning: every launch in {path} takes at least {excess:,.0f} cycles more than expected."
            " The encoder cannot learn a launch latency, so simulate with it set to 0."
        )
