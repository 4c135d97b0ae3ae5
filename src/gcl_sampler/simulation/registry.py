"""The simulators by name. A new one is a module with an `open_simulator` function, and a line here."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gcl_sampler.support.errors import InputError

if TYPE_CHECKING:
    from gcl_sampler.simulation.simulator import Simulator, SimulatorRequest


@dataclass(frozen=True)
class SimulatorKind:
    name: str
    module: str  # imported on first use, so that the command line starts quickly
    variable: str | None = None  # names its binary; None if it needs no binary
    suffix: str | None = None  # by which a binary is known as its own
    own_gpu: str | None = None  # its preset, if it has a config format of its own and cannot model the plan's
    records_milestones: bool = False

    def open(self, request: "SimulatorRequest") -> "Simulator":
        simulator: Simulator = importlib.import_module(self.module, __package__).open_simulator(request)
        return simulator


# The order is that of preference, where the user has not chosen.
SIMULATORS = {
    kind.name: kind
    for kind in (
        SimulatorKind("accel-sim", ".accel_sim.adapter", "GCL_SAMPLER_ACCEL_SIM"),
        SimulatorKind("hyfiss", ".hyfiss.adapter", "GCL_SAMPLER_HYFISS", suffix=".x", own_gpu="volta"),
        SimulatorKind("builtin", ".builtin.simulator", records_milestones=True),
    )
}
BINARY_VARIABLES = {kind.name: kind.variable for kind in SIMULATORS.values() if kind.variable}


def choose_simulator(name: str | None, binary: Path | str | None) -> SimulatorKind:
    """The one asked for; else the one whose binary is given or configured; else one that needs none."""
    if name is not None:
        if name.lower() not in SIMULATORS:
            raise InputError(f"--simulator {name} is not one of {', '.join(SIMULATORS)}.")
        return SIMULATORS[name.lower()]
    external = [kind for kind in SIMULATORS.values() if kind.variable]
    if binary is not None:
        return next((kind for kind in external if kind.suffix == Path(binary).suffix), external[0])
    configured = (kind for kind in external if os.environ.get(kind.variable or ""))
    return next(configured, None) or next(kind for kind in SIMULATORS.values() if not kind.variable)
