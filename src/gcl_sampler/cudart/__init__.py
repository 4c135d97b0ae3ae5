"""Run an unmodified CUDA program on the emulator, by giving it a CUDA runtime of our own.

`library/` is that runtime. `build` compiles it, `program` starts the program with it, and `server` answers
each process's requests with an emulated device.
"""

from gcl_sampler.cudart.program import ProgramEnd, run_program

__all__ = ["ProgramEnd", "run_program"]
