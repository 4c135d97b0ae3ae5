"""Programs generated from a seed, whose traces resemble compiled SASS. No compiler or emulator is needed.

`outlines` draws what a kernel does, as a list of phases. `compiler` turns these into `code`, with the help
of `assembler`. `execution` runs the code for all warps at once, with the addresses and branches that
`patterns` defines. `programs` launches one kernel at several sizes, as a `Workload`.
"""

from gcl_sampler.teacher.kernels.programs import GeneratedProgram, generate_program, generated_workload

__all__ = ["GeneratedProgram", "generate_program", "generated_workload"]
