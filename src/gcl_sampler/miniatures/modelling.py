"""Run a whole launch on the built-in model, and cut miniatures from its course."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gcl_sampler.gpu.l2 import Footprint
from gcl_sampler.gpu.machine import Machine
from gcl_sampler.miniatures.cutting import IndexedTrace
from gcl_sampler.miniatures.windows import Timeline, TimeWindow
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.builtin.model import LaunchResult, TimingModel
from gcl_sampler.simulation.builtin.simulator import run_launch
from gcl_sampler.traces import Launch

# With these, warps signal to others without waiting. A simulator counts the signals, so a cut could hang it.
_HANDOVERS = ("SYNCS", "BAR.ARV", "UCGABAR", "WARPGROUP", "ARRIVES")


@dataclass(frozen=True)
class ModelledWindow:
    """The L2 that a window's miniature starts from, and the built-in model's result for it."""

    l2: Footprint | None
    stop_after: int | None  # as in Job
    result: LaunchResult


@dataclass(frozen=True)
class ModelledLaunch:
    """A launch and the model's run of it. No cycles here include the launch latency."""

    trace: IndexedTrace
    machine: Machine
    whole: LaunchResult

    @classmethod
    def run(
        cls, trace: IndexedTrace, machine: Machine, l2: Footprint | None, timeout_s: float | None = None
    ) -> "ModelledLaunch":
        machine = replace(machine, launch_latency=0)
        model, launch = TimingModel(machine, l2), Launch.from_file(trace.path)
        return cls(trace, machine, run_launch(model, launch, timeout_s, keep_course=True))

    @property
    def cycles(self) -> float:
        return self.whole.counters[CYCLES]

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.whole.course, self.machine)

    @property
    def has_handovers(self) -> bool:
        return any(each.opcode.startswith(_HANDOVERS) for each in self.whole.instructions)

    def miniature(self, window: TimeWindow, path: Path, *, warm: bool, overruns: bool) -> ModelledWindow:
        """Write the window's trace and run it. Without `warm`, L2 starts empty.

        A trace that `overruns` goes on past the window's end, where the simulator is to be stopped.
        """
        end = window.overrun if overruns else window.end
        self.trace.write_window(window.start, end, path, {})
        l2 = window.start.l2() if warm else None
        result = run_launch(TimingModel(self.machine, l2), Launch.from_file(path), keep_course=True)
        work = window.end.counters["thread_instructions"] - window.start.counters["thread_instructions"]
        return ModelledWindow(l2, work if end is not window.end and work > 0 else None, result)
