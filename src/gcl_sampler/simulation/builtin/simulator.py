"""The built-in model as a Simulator, and as a run of a whole workload."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gcl_sampler import __version__
from gcl_sampler._native import _timing
from gcl_sampler.gpu import Gpu, read_config
from gcl_sampler.gpu.machine import (
    Machine,
    machine_for_gpu,
    machine_from_configs,
)
from gcl_sampler.gpu.timings import MODELLED_OPTIONS, STAND_INS
from gcl_sampler.simulation.builtin.accuracy import APPROXIMATION_NOTICE
from gcl_sampler.simulation.builtin.milestones import FILE_NAME
from gcl_sampler.simulation.builtin.model import LaunchResult, Skipping, TimingModel
from gcl_sampler.simulation.simulator import Counters, Identity, Job, Outcome, SimulatorRequest
from gcl_sampler.support.errors import InputError, SimulationError
from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.traces import Launch, Records, Workload, read_launch

NAME = "builtin"
_SHOWN_OPTIONS = 5


@dataclass(frozen=True)
class Builtin:
    identity: Identity
    machine: Machine
    milestones: bool
    notices: tuple[str, ...] = ()

    def run(self, job: Job) -> Outcome:
        return next(self.run_in_order([job]))

    def run_in_order(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        model = TimingModel(self.machine, jobs[0].l2)
        for job in jobs:
            yield Outcome(self.run_on(model, job).counters, notices=self.notices)

    def run_on(self, model: TimingModel, job: Job, skipping: Skipping | None = None) -> LaunchResult:
        """Run the job from the model's present L2, and save its milestones if they are wanted."""
        launch, milestones = Launch.from_file(job.trace, job.launch), self.milestones and job.detailed
        result = run_launch(model, launch, job.timeout_s, milestones=milestones, skipping=skipping)
        if result.milestones is not None:
            result.milestones.save(job.output / FILE_NAME)
        return result


def open_simulator(request: SimulatorRequest) -> Builtin:
    return open_builtin(request.preset, request.configs, request.launch_latency, request.milestones)


def open_builtin(
    gpu: Gpu | None, configs: Sequence[Path] = (), launch_latency: int | None = None, milestones: bool = False
) -> Builtin:
    """The model of `gpu` as `configs` change it or, without `gpu`, of the whole GPU that they describe."""
    notices: tuple[str, ...] = ()
    if gpu is None:
        machine = machine_from_configs(configs, launch_latency)
    else:
        machine = machine_for_gpu(gpu, launch_latency, configs)
        if stand_in := STAND_INS.get(gpu.name):
            notices = (f"the built-in model has no timing for {gpu.name}, and uses {stand_in}'s.",)
        # A sweep over such an option would otherwise look like one that does not matter.
        if ignored := sorted(read_config(configs).keys() - MODELLED_OPTIONS):
            shown = ", ".join(f"-{option[:60]}" for option in ignored[:_SHOWN_OPTIONS])
            more = f" and {len(ignored) - _SHOWN_OPTIONS:,} more" if len(ignored) > _SHOWN_OPTIONS else ""
            notices += (f"the built-in model ignores {shown}{more}.",)
    unnamed = replace(machine, gpu=replace(machine.gpu, name=""))
    build_digest = text_digest(__version__, file_digest(Path(_timing.__file__)))
    identity = Identity(
        NAME,
        text_digest(NAME, build_digest, unnamed, milestones, notices),
        machine.gpu,
        tuple(configs),
        machine.launch_latency,
        machine=machine,
        l2_layout=machine.l2_layout,
        clock_mhz=machine.clock_mhz,
        approximation=APPROXIMATION_NOTICE,
        build_digest=build_digest,
        options_digest=text_digest(replace(unnamed, launch_latency=0)),
    )
    return Builtin(identity, machine, milestones, notices)


def run_workload(workload: Workload, machine: Machine) -> Iterator[tuple[int, Counters]]:
    """Every launch's number and counters, in order on one GPU whose L2 carries over.

    A compressed archive that stores its launches out of order is slow: unpack it first.
    """
    model = TimingModel(machine)
    for number in range(1, len(workload) + 1):
        yield number, run_launch(model, workload.launch(number)).counters


def run_launch(
    model: TimingModel,
    launch: Launch,
    timeout_s: float | None = None,
    *,
    milestones: bool = False,
    skipping: Skipping | None = None,
    keep_course: bool = False,
) -> LaunchResult:
    """Read the launch's trace and give it to `TimingModel.run`."""
    header, batches = read_launch(launch)
    if header.one_sm:
        raise InputError("holds only one SM's blocks, so it cannot be simulated.", launch.file.name)
    batches = _before(time.monotonic() + (math.inf if timeout_s is None else timeout_s), batches)
    return model.run(
        header,
        batches,
        milestones=milestones,
        launch=launch.number,
        skipping=skipping,
        keep_course=keep_course,
    )


def _before(deadline: float, batches: Iterable[Records]) -> Iterator[Records]:
    # The model asks for a batch as often as it uses one up, so this is checked all along.
    for records in batches:
        if time.monotonic() >= deadline:
            raise SimulationError("the built-in model timed out")
        yield records
