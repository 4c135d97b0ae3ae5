"""Run a program on a GPU with the NVBit tool loaded."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.cudart.program import start_process
from gcl_sampler.cudart.refusals import not_executable
from gcl_sampler.emulator.toolchain import find_tool
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import users_environment
from gcl_sampler.tracing.cuda import CudaDriver
from gcl_sampler.tracing.failure import ProgramFailure
from gcl_sampler.tracing.settings import TracerSettings

TOOL_VARIABLE = "GCL_SAMPLER_TRACER"
BUILT_TOOL = Path(__file__).parents[3] / "build" / "tracer" / "gcl_tracer.so"
_HINTS = {
    ".cu": "Build it, or add --emulate.",
    ".py": "Start a Python program with `-- python FILE`, or add --emulate if it is an emulator's driver.",
}


@dataclass(frozen=True)
class GpuTracer:
    """A GPU with the NVBit tool. `disassemblers` are the directories of the programs that NVBit calls.

    With `instruments_all`, the instructions that NVBit is known to mishandle are recorded too.
    """

    tool: Path
    disassemblers: tuple[Path, ...]
    sm_count: int
    instruments_all: bool = False

    def run(
        self, command: Sequence[str], settings: TracerSettings, keep_stdout: bool
    ) -> ProgramFailure | None:
        """Wait for the program, and say how it failed if it did."""
        environment = {
            name: value for name, value in users_environment().items() if not name.startswith("GCL_TRACER_")
        }
        environment |= settings.variables() | {
            # Unlike LD_PRELOAD, this passes through shells and launchers to whatever starts CUDA.
            "CUDA_INJECTION64_PATH": str(self.tool),
            "GCL_TRACER_INSTRUMENT_ALL": str(int(self.instruments_all)),
            "NOBANNER": "1",
            "PATH": os.pathsep.join([*os.get_exec_path(), *map(str, self.disassemblers)]),
        }
        status = _wait(start_process(command, environment, keep_stdout))
        return ProgramFailure(status) if status else None


def _wait(process: "subprocess.Popen[bytes]") -> int:
    """Wait for the program even through an interrupt, so that its finished launches can be listed.

    Ctrl-C reaches the program directly from the terminal, so only SIGTERM is passed on.
    """
    previous = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    try:
        return process.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def find_hardware(program: str) -> GpuTracer:
    """Find the GPU, the tool and the disassemblers. The error lists everything that is missing."""
    if shutil.which(program) is None:
        raise not_executable(program, "an executable program", _HINTS.get(Path(program).suffix))
    missing, disassemblers, sm_count = [], [], 0
    try:
        sm_count = CudaDriver().sm_count
    except InputError as error:
        missing.append(error.cause)
    tool = Path(os.environ.get(TOOL_VARIABLE) or BUILT_TOOL).absolute()
    if not tool.is_file():
        place = f": there is no {tool}" if os.environ.get(TOOL_VARIABLE) else ""
        missing.append(
            f"the NVBit tool is not built{place}. Download NVBit, run "
            f"`make tracer NVBIT_PATH=…` in a checkout, and outside one set {TOOL_VARIABLE} to its output."
        )
    for name in ("nvdisasm", "cuobjdump"):
        try:
            disassemblers.append(find_tool(name).parent)
        except InputError as error:
            missing.append(f"NVBit needs {name}, which is not installed. {error.hint}")
    if missing:
        raise InputError(
            "cannot trace on a GPU here:" + "".join(f"\n  - {reason}" for reason in missing),
            hint="`gcl-sampler trace --emulate` needs no GPU, driver or NVBit.",
        )
    return GpuTracer(tool, tuple(disassemblers), sm_count)
