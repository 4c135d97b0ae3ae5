"""Run a driver, the Python file that stands in for a CUDA program's host side."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from gcl_sampler.emulator.device import Device
from gcl_sampler.emulator.launch import EmulatedLaunch
from gcl_sampler.emulator.machine import EmulatedDevice
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.support.files import atomic_directory
from gcl_sampler.traces import Header, write_trace
from gcl_sampler.traces.kernel_list import KERNEL_LIST

DRIVER_HINT = "A driver is a .py file that defines main(device, *arguments)."


def run_driver(path: Path, device: Device, arguments: Sequence[str] = ()) -> None:
    """Call the file's `main(device, *arguments)`. What it prints goes to stderr."""
    if not path.is_file() or path.suffix != ".py":
        cause = "is not a Python driver." if path.exists() else "no such driver."
        raise InputError(cause, path, hint=DRIVER_HINT)
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            main = runpy.run_path(str(path)).get("main")
            if not callable(main):
                raise InputError("defines no function main(device, *arguments).", path)
            inspect.signature(main).bind(device, *arguments)
            main(device, *arguments)
    except GclError as error:
        if error.path is not None:
            raise
        raise InputError(error.cause, path, _line(error, path), error.hint) from error
    except SystemExit as error:
        if error.code:
            raise InputError(f"the driver exited with {error.code!r}.", path, _line(error, path)) from error
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()[:1000]}".removesuffix(": ")
        raise InputError(f"the driver failed with {cause}", path, _line(error, path)) from error
    finally:
        sys.path.remove(folder)


def _line(error: BaseException, path: Path) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    return lines[-1] if lines else None


class TraceDirectory:
    """A sink that writes every launch whole, as Accel-Sim's tracer and post-processor would."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._commands: list[str] = []
        self.launch_count = 0

    def block_stride(self, header: Header) -> int:
        return 1

    def copied(self, address: int, size: int) -> None:
        self._commands.append(f"MemcpyHtoD,0x{address:016x},{size}")

    def launched(self, launch: EmulatedLaunch) -> None:
        name = f"kernel-{launch.header.kernel_id}.traceg"
        write_trace(self._directory / name, launch.header_with_values, launch.batches)
        self._commands.append(name)
        self.launch_count += 1

    def finish(self) -> None:
        (self._directory / KERNEL_LIST).write_text("".join(f"{command}\n" for command in self._commands))


def emulate(driver: Path, output: Path, gpu: Gpu, arguments: Sequence[str] = ()) -> int:
    """Trace a driver's launches into a new or empty directory, and return their number."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError("already exists and is not an empty directory.", output)
    with atomic_directory(output) as directory:
        sink = TraceDirectory(directory)
        run_driver(driver, EmulatedDevice(gpu, sink), arguments)
        if not sink.launch_count:
            raise InputError("launched no kernel.", driver)
        sink.finish()
    return sink.launch_count
