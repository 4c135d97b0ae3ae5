"""Start a program with our runtime library, and serve it until it ends."""

import os
import secrets
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gcl_sampler.cudart import protocol
from gcl_sampler.cudart.build import build_library
from gcl_sampler.cudart.server import Server
from gcl_sampler.emulator import EmulatedDevice, LaunchSink
from gcl_sampler.emulator.toolchain import compile_program
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.errors import InputError

_POLL_SECONDS = 0.05


def run_program(command: Sequence[str], gpu: Gpu, sink: LaunchSink, keep_stdout: bool = True) -> int:
    """Run an executable or a .cu file to its end, and return its status as `subprocess` gives it."""
    program = Path(command[0])
    device = EmulatedDevice(gpu, sink)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        library = build_library(scratch)
        executable = None
        if program.suffix == ".cu":
            (scratch / "program").mkdir()
            executable = compile_program(program, device.binary_version, library, scratch / "program")
        name = f"gcl-sampler-{secrets.token_hex(16)}"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(f"\0{name}")
        listener.listen()
        environment = os.environ | {protocol.SOCKET_VARIABLE: name, "LD_PRELOAD": str(library)}
        try:
            process = subprocess.Popen(
                command, executable=executable, env=environment, stdout=None if keep_stdout else sys.stderr
            )
        except OSError as error:
            raise InputError(f"cannot run: {error.strerror}.", program) from error
        stack.callback(process.wait)
        stack.callback(process.kill)
        selector = stack.enter_context(selectors.DefaultSelector())
        selector.register(listener, selectors.EVENT_READ)
        while process.poll() is None:
            for key, _ in selector.select(_POLL_SECONDS):
                if key.fileobj is listener:
                    connection = stack.enter_context(listener.accept()[0])
                    selector.register(connection, selectors.EVENT_READ, Server(gpu, device, program))
                    continue
                try:
                    protocol.send(connection, key.data.answer(protocol.receive(connection)))
                except ConnectionError:
                    selector.unregister(connection)
        return process.returncode
