"""The built-in timing model: a fast approximation of Accel-Sim that can say why warps waited."""

from gcl_sampler.simulation.builtin.simulator import open_builtin, run_workload

__all__ = ["open_builtin", "run_workload"]
