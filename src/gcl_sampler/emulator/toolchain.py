"""Compile CUDA with nvcc and disassemble the result with NVIDIA's cuobjdump."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from gcl_sampler.emulator.cubin import Cubin
from gcl_sampler.support.errors import InputError

_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)")
_PARAMETER = re.compile(r"\.param\s+(?:\.align\s+\d+\s+)?\.([a-z])(\d+)[^,\[]*(?:\[(\d+)\])?")
_COMPILER_ERROR = re.compile(r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error[^:]*: (.*)", re.MULTILINE)
_INSTALL_DISASSEMBLER = "Run `pip install '.[emulate]'` in the checkout."
_HINTS = {
    "nvcc": "Install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME. No GPU or driver is needed.",
    "cuobjdump": _INSTALL_DISASSEMBLER,
    "nvdisasm": _INSTALL_DISASSEMBLER,
    "c++filt": "It is part of GNU binutils.",
}


@dataclass(frozen=True)
class Parameter:
    kind: Literal["integer or pointer", "float", "structure"]
    size: int


@dataclass(frozen=True)
class Kernel:
    name: str  # mangled
    signature: str
    parameters: tuple[Parameter, ...]

    @cached_property
    def aliases(self) -> frozenset[str]:
        """The names that a driver may call it by, without spaces."""
        signature = self.signature.replace("(anonymous namespace)::", "")
        plain = signature.partition("(")[0]
        names = (self.name, self.signature, plain, plain.partition("<")[0])
        return frozenset(name.replace(" ", "") for name in names)


@dataclass(frozen=True)
class Module:
    source: Path
    cubin: Cubin
    kernels: tuple[Kernel, ...]


def find_tool(name: str) -> Path:
    """From NVIDIA's wheels, PATH or CUDA_HOME, in that order."""
    wheels = [str(folder) for root in sys.path for folder in sorted(Path(root).glob("nvidia/cu*/bin"))]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = shutil.which(name, path=os.pathsep.join([*wheels, *os.get_exec_path(), str(toolkit)]))
    if found is None:
        raise InputError(f"{name} is not installed.", hint=_HINTS[name])
    return Path(found)


def compile_cuda(source: Path, binary_version: int, options: Sequence[str] = ()) -> Module:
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
        entries = dict(_ENTRY.findall((scratch / "module.ptx").read_text(errors="replace")))
    signatures = _output([find_tool("c++filt")], "\n".join(entries)).splitlines()
    kernels = (
        Kernel(name, signature.removeprefix("void "), tuple(map(_parameter, _PARAMETER.findall(parameters))))
        for (name, parameters), signature in zip(entries.items(), signatures, strict=True)
    )
    return Module(source, cubin, tuple(kernels))


def disassemble(cubin: Cubin) -> dict[str, str]:
    """Each kernel's listing, by mangled name."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin.image)
        file.flush()
        # cuobjdump leaves the work to nvdisasm.
        path = os.pathsep.join([str(find_tool("nvdisasm").parent), *os.get_exec_path()])
        listing = _output([find_tool("cuobjdump"), "-sass", file.name], PATH=path)
    _, *parts = re.split(r"Function : (\S+)", listing)
    return dict(zip(parts[::2], parts[1::2], strict=True))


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


def _parameter(declaration: tuple[str, str, str]) -> Parameter:
    letter, bits, count = declaration
    if count:
        return Parameter("structure", int(bits) // 8 * int(count))
    return Parameter("float" if letter == "f" else "integer or pointer", int(bits) // 8)
