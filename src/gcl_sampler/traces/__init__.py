"""Read and write Accel-Sim traces, in place and streamed."""

from gcl_sampler.traces.header import Header
from gcl_sampler.traces.records import Instruction, Records

__all__ = ["Header", "Instruction", "Records"]
