"""Say why a program cannot run on our runtime, and what to do about it."""

import mmap
import re
import shutil
from pathlib import Path

from gcl_sampler.cudart.build import CUDA_MAJOR
from gcl_sampler.emulator.driver import DRIVER_HINT
from gcl_sampler.emulator.toolchain import CLOSED_LIBRARIES, CLOSED_LIBRARY_HINT, dynamic_imports
from gcl_sampler.support.errors import InputError

_RUNTIME = re.compile(r"libcudart[^.]*\.so\.(\d+)")
_CLOSED_LIBRARY = re.compile(rf"lib({CLOSED_LIBRARIES})\w*\.so")
_DRIVER_CALL = re.compile(r"cu[A-Z]")
# Only a file that holds NVIDIA's runtime holds this, the description of one of its errors.
_STATIC_RUNTIME_MARK = b"CUDA driver version is insufficient for CUDA runtime version"


def check_executable(program: str, binary_version: int) -> None:
    """Refuse a program whose libraries show that it cannot run. Others are stopped at a driver call."""
    found = shutil.which(program)
    if found is None:
        raise not_executable(program, "an executable program, a .cu file or a Python driver", DRIVER_HINT)
    for library in dynamic_imports(Path(found))[0]:
        if refusal := _refuse_library(library, program, binary_version):
            raise refusal


def missing_call(name: str, program: Path) -> InputError:
    return InputError(
        f"calls {name}, which the emulator's CUDA runtime does not have.",
        program,
        hint="docs/reference/emulator.md lists what it has. On a GPU, trace without --emulate.",
    )


def driver_call(caller: Path, program: Path, binary_version: int) -> InputError:
    """The error for a call to CUDA's driver, made by the executable or library `caller`."""
    if refusal := _refuse_library(caller.name, program, binary_version):
        return refusal
    if _holds_static_runtime(caller):
        return InputError(
            "has a static CUDA runtime, as is nvcc's default, which the emulator cannot replace.",
            caller,
            hint=f"Rebuild it with `nvcc -cudart shared -arch=sm_{binary_version}`, or trace its .cu file.",
        )
    calls = ", ".join(sorted(filter(_DRIVER_CALL.match, dynamic_imports(caller)[1]))[:3])
    return InputError(
        f"uses CUDA's driver API{f' ({calls})' if calls else ''}, and the emulator has only the runtime API.",
        caller,
        hint="A Python driver can load and launch its cubin or PTX. On a GPU, trace without --emulate.",
    )


def _refuse_library(library: str, program: Path | str, binary_version: int) -> InputError | None:
    if (runtime := _RUNTIME.match(library)) and int(runtime[1]) != CUDA_MAJOR:
        return InputError(
            f"was built with CUDA {runtime[1]}, and the emulator's runtime is that of CUDA {CUDA_MAJOR}.",
            program,
            hint=f"Rebuild it with CUDA {CUDA_MAJOR} and `nvcc -cudart shared -arch=sm_{binary_version}`.",
        )
    if _CLOSED_LIBRARY.match(library):
        cause = f"uses {library}, one of NVIDIA's closed libraries, which cannot run on the emulator."
        return InputError(cause, program, hint=CLOSED_LIBRARY_HINT)
    return None


def _holds_static_runtime(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(_STATIC_RUNTIME_MARK) >= 0
    except OSError:
        return False


def not_executable(program: str, expected: str, hint: str | None) -> InputError:
    """Say why `which` does not find a program. `expected` and `hint` are for a file of the wrong kind."""
    if not Path(program).exists():
        return InputError("no such program.", program)
    if shutil.which(f"./{program}"):
        return InputError("is not on PATH.", program, hint=f"Name it as ./{program}.")
    return InputError(f"is not {expected}.", program, hint=hint)
