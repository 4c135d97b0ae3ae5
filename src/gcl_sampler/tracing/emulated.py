"""Run a program on the emulator in place of a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.cudart import run_program
from gcl_sampler.emulator import EmulatedDevice, run_driver
from gcl_sampler.gpu import Gpu
from gcl_sampler.plans.plan import Plan
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.survey import default_gpu
from gcl_sampler.tracing.settings import Settings
from gcl_sampler.tracing.sink import TracerSink


@dataclass(frozen=True)
class Emulation:
    gpu: Gpu

    @property
    def sm_count(self) -> int:
        return self.gpu.sm_count

    def run(self, command: Sequence[str], settings: Settings, keep_stdout: bool) -> str | None:
        """A driver's failure is raised, with its line. What it prints always goes to stderr."""
        sink = TracerSink(settings)
        if command[0].endswith(".py"):
            run_driver(Path(command[0]), EmulatedDevice(self.gpu, sink), command[1:])
        elif status := run_program(command, self.gpu, sink, keep_stdout):
            return f"exited with status {status}"
        sink.close()
        return None


def generation_of(plan: Plan) -> Gpu:
    """The generation that the plan's traces were compiled for, which may not be the one that it simulates."""
    return default_gpu(open_workload(plan.traces))
