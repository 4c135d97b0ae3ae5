"""Compile CUDA with nvcc and disassemble the result with NVIDIA's cuobjdump."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gcl_sampler.emulator.cubin import Code, Cubin
from gcl_sampler.support.errors import InputError

_COMPILER_ERROR = re.compile(r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error[^:]*: (.*)", re.MULTILINE)
_INSTALL_DISASSEMBLER = "Run `pip install '.[emulate]'` in the checkout."
_HINTS = {
    "nvcc": "Install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME. No GPU or driver is needed.",
    "cuobjdump": _INSTALL_DISASSEMBLER,
    "nvdisasm": _INSTALL_DISASSEMBLER,
    "c++filt": "It is part of GNU binutils.",
}


def find_tool(name: str) -> Path:
    """From NVIDIA's wheels, PATH or CUDA_HOME, in that order."""
    wheels = [str(folder) for root in sys.path for folder in sorted(Path(root).glob("nvidia/cu*/bin"))]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = shutil.which(name, path=os.pathsep.join([*wheels, *os.get_exec_path(), str(toolkit)]))
    if found is None:
        raise InputError(f"{name} is not installed.", hint=_HINTS[name])
    return Path(found)


def compile_cuda(source: Path, binary_version: int, options: Sequence[str] = ()) -> Code:
    if not source.is_file():
        raise InputError("no such CUDA file.", source)
    with tempfile.TemporaryDirectory() as directory:
        # nvcc hands file names to a shell, so it sees the source and its folder under plain names only.
        scratch = Path(directory)
        (scratch / "folder").symlink_to(source.resolve().parent)
        (scratch / "module.cu").write_bytes(source.read_bytes())
        command: list[Path | str] = [
            find_tool("nvcc"),
            "-cubin",
            f"-arch=sm_{binary_version}",
            "-I",
            scratch / "folder",
            *options,
        ]
        command += ["--keep", "--keep-dir", scratch, "-o", scratch / "module.cubin", scratch / "module.cu"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            output = (result.stderr + result.stdout).replace(str(scratch / "module.cu"), str(source))
            raise _compiler_error(output.replace(str(scratch / "folder"), str(source.parent)), source)
        cubin = Cubin.parse((scratch / "module.cubin").read_bytes())
        return Code(cubin, (scratch / "module.ptx").read_text(errors="replace"))


def disassemble(cubin: Cubin, kernel: str | None = None) -> dict[str, str]:
    """The listing of one kernel or of all, by mangled name."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin.image)
        file.flush()
        # cuobjdump leaves the work to nvdisasm.
        path = os.pathsep.join([str(find_tool("nvdisasm").parent), *os.get_exec_path()])
        only = ["-fun", kernel] if kernel else []
        listing = _output([find_tool("cuobjdump"), "-sass", *only, file.name], PATH=path)
    _, *parts = re.split(r"Function : (\S+)", listing)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def demangle(names: Sequence[str]) -> list[str]:
    """The names as the source spells them, with parameter types but without a kernel's `void`."""
    lines = _output([find_tool("c++filt")], "\n".join(names)).splitlines()
    return [line.removeprefix("void ") for line in lines]


def compiler_version() -> str:
    return _output([find_tool("nvcc"), "--version"]).partition(", V")[2].split()[0]


def _output(command: Sequence[Path | str], text: str = "", **environment: str) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, env=os.environ | environment)
    if result.returncode:
        raise InputError(f"failed: {result.stderr.strip()[:300]}", command[0])
    return result.stdout


def _compiler_error(output: str, source: Path) -> InputError:
    if match := _COMPILER_ERROR.search(output):
        return InputError(f"does not compile: {match[4]}", match[1], int(match[2] or match[3]))
    return InputError(f"does not compile: {output.strip()[:500]}", source)
