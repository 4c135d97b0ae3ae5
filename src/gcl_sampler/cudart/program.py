"""Start a program with our runtime library, and serve it until it ends."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gcl_sampler.cudart import protocol
from gcl_sampler.cudart.build import build_library
from gcl_sampler.cudart.connections import serve
from gcl_sampler.cudart.refusals import check_executable
from gcl_sampler.cudart.server import ProcessServer, SinkChooser
from gcl_sampler.emulator.loader import KernelFault
from gcl_sampler.emulator.machine import binary_version_of
from gcl_sampler.emulator.toolchain import compile_program
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import users_environment

_STDERR = 2


@dataclass(frozen=True)
class ProgramEnd:
    status: int  # as `subprocess` gives it: negative for a signal
    fault: KernelFault | None  # the first fault of a kernel, if there was one


def run_program(
    command: Sequence[str], gpu: Gpu, choose_sink: SinkChooser, keep_stdout: bool = True
) -> ProgramEnd:
    """Run an executable, a script or a .cu file to its end. Without `keep_stdout` it prints to stderr."""
    program, binary_version = Path(command[0]), binary_version_of(gpu)
    is_source = program.suffix == ".cu"
    if not is_source:
        check_executable(command[0], binary_version)
    with (
        tempfile.TemporaryDirectory(prefix="gcl-sampler-") as scratch,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        library = build_library(Path(scratch))
        executable = None
        if is_source:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            executable = compile_program(program, binary_version, library, folder)
        # An abstract name has no limit from the length of TMPDIR, and leaves no file if we are killed.
        name = f"gcl-sampler-{secrets.token_hex(16)}"
        listener.bind(f"\0{name}")
        listener.listen()
        with _started(command, executable, _environment(library, name), keep_stdout) as process:
            fault = serve(listener, process, partial(ProcessServer, program, gpu, choose_sink))
            return ProgramEnd(process.returncode, fault)


def _environment(library: Path, socket_name: str) -> dict[str, str]:
    """Preload our library. That overrides an RPATH to NVIDIA's runtime, and passes through scripts."""
    if {" ", ":"} & set(str(library)):
        raise InputError(
            "cannot be preloaded from a path with a space or colon.", library, hint="Set TMPDIR."
        )
    # The library also stands in for the driver, so that a program which needs that gets a message.
    library.with_name("libcuda.so.1").symlink_to(library.name)
    environment = users_environment() | {protocol.SOCKET_VARIABLE: socket_name}
    for variable, ours in (("LD_PRELOAD", library), ("LD_LIBRARY_PATH", library.parent)):
        environment[variable] = ":".join(filter(None, [str(ours), environment.get(variable)]))
    return environment


def start_process(
    command: Sequence[str], environment: dict[str, str], keep_stdout: bool, executable: Path | None = None
) -> "subprocess.Popen[bytes]":
    """Start a program that is to be traced. It inherits open descriptors, as an MPI launcher's ranks must."""
    sys.stdout.flush()
    stdout = None if keep_stdout else _STDERR
    try:
        return subprocess.Popen(
            command, executable=executable, env=environment, stdout=stdout, close_fds=False
        )
    except OSError as error:
        raise InputError(f"cannot run: {error.strerror}.", command[0]) from error


@contextmanager
def _started(
    command: Sequence[str], executable: Path | None, environment: dict[str, str], keep_stdout: bool
) -> Iterator["subprocess.Popen[bytes]"]:
    """The running program. If the block fails or is interrupted, none of its processes is left."""
    process = start_process(command, environment, keep_stdout, executable)
    try:
        yield process
    except BaseException:
        process.kill()
        _kill_descendants(environment[protocol.SOCKET_VARIABLE])
        raise
    finally:
        process.wait()


def _kill_descendants(socket_name: str) -> None:
    """Kill the program's processes, which are known by the variable that they inherited.

    A process group of their own would be simpler, but would cut the program off from the terminal's input.
    """
    mark = f"{protocol.SOCKET_VARIABLE}={socket_name}\0".encode()
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark in environment.read_bytes():
                os.kill(int(environment.parent.name), signal.SIGKILL)
