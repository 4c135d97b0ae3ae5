"""Run a program on the emulator in place of a GPU."""

import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler._native import _tracer
from gcl_sampler.cudart import run_program
from gcl_sampler.emulator import EmulatedDevice, run_driver
from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.plan import Plan
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.survey import default_gpu
from gcl_sampler.tracing.failure import ProgramFailure
from gcl_sampler.tracing.settings import TracerSettings
from gcl_sampler.tracing.sink import TracerSink


@dataclass(frozen=True)
class Emulation:
    """Traces on the emulator, as this GPU."""

    gpu: Gpu

    @property
    def sm_count(self) -> int:
        return self.gpu.sm_count

    def run(
        self, command: Sequence[str], settings: TracerSettings, keep_stdout: bool
    ) -> ProgramFailure | None:
        """Run a program or a Python driver. A kernel's fault and a driver's failure are raised."""
        with _termination_as_interrupt():
            if not command[0].endswith(".py"):
                return self._run_program(command, settings, keep_stdout)
            if settings.scope.profiler_range:
                raise InputError("an emulated driver cannot start a profiler.", hint="Use --launches.")
            sink = TracerSink(settings)
            run_driver(Path(command[0]), EmulatedDevice(self.gpu, sink), command[1:])
            sink.close()
            return None

    def _run_program(
        self, command: Sequence[str], settings: TracerSettings, keep_stdout: bool
    ) -> ProgramFailure | None:
        sinks: dict[int | None, TracerSink] = {}

        def sink_of_rank(environment: Mapping[str, str]) -> TracerSink:
            rank = _tracer.rank(environment)
            return sinks.setdefault(rank, TracerSink(settings, rank))

        ending = run_program(command, self.gpu, sink_of_rank, keep_stdout)
        failure = ProgramFailure(ending.status, passes_through=True) if ending.status else None
        if ending.fault:
            if failure:
                ending.fault.exit_status = failure.shell_status
            raise ending.fault
        if not failure or not failure.was_killed:
            for sink in sinks.values():
                sink.close()
        return failure


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let `kill`, or a batch system's time limit, stop the program and tidy the traces as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def generation_of(plan: Plan) -> Gpu:
    """The generation that the plan's traces were compiled for, which may not be the one that it simulates."""
    plan.require_traces("a second pass")
    return default_gpu(open_workload(plan.traces))
