"""A file of kernels as a driver sees it: their names, and what their parameters take."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from gcl_sampler.emulator.cubin import Code, Cubin
from gcl_sampler.emulator.images import is_binary_image, select_code
from gcl_sampler.emulator.toolchain import compile_cuda, demangle
from gcl_sampler.support.errors import InputError

# A "value" is a parameter of which only the size is known.
ParameterKind = Literal["integer or pointer", "float", "structure", "value"]

_IMAGE_SUFFIXES = (".cubin", ".fatbin", ".ptx")
_PTX_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)")
_PTX_PARAMETER = re.compile(r"\.param\s+(?:\.align\s+\d+\s+)?\.([a-z])\d+[^,\[]*(\[)?")
_PTX_KINDS: dict[str, ParameterKind] = {"f": "float", "u": "integer or pointer", "s": "integer or pointer"}
_BRACKETED = re.compile(r"<[^<>]*>")
_INTEGER_TYPE = re.compile(r".*\*|((un)?signed |long )*(bool|char|short|int|long)")


@dataclass(frozen=True)
class Parameter:
    kind: ParameterKind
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


def read_module(path: Path, binary_version: int, options: Sequence[str] = ()) -> Module:
    """Read a cubin, a fatbin or PTX, or compile CUDA source with the further nvcc options."""
    code = _read_code(path, binary_version, options)
    names, declarations = code.cubin.kernels, dict(_PTX_ENTRY.findall(code.ptx))
    kernels = []
    for name, signature in zip(names, demangle(names), strict=True):
        sizes = [size for _, size in code.cubin.parameters(name)]
        kinds = _kinds_in_ptx(declarations[name]) if name in declarations else _kinds_in_signature(signature)
        if len(kinds) != len(sizes):
            kinds = ["value"] * len(sizes)
        kernels.append(Kernel(name, signature, tuple(map(Parameter, kinds, sizes))))
    return Module(path, code.cubin, tuple(kernels))


def _read_code(path: Path, binary_version: int, options: Sequence[str]) -> Code:
    if not path.is_file():
        raise InputError("no such CUDA file.", path)
    content = path.read_bytes()
    if path.suffix.lower() not in _IMAGE_SUFFIXES and not is_binary_image(content):
        return compile_cuda(path, binary_version, options)
    if options:
        raise InputError("is already compiled, so nvcc options cannot apply to it.", path)
    return select_code(content, binary_version, path)


def _kinds_in_ptx(declarations: str) -> list[ParameterKind]:
    return [
        "structure" if is_array else _PTX_KINDS.get(letter, "value")
        for letter, is_array in _PTX_PARAMETER.findall(declarations)
    ]


def _kinds_in_signature(signature: str) -> list[ParameterKind]:
    """The parameters' kinds, from a demangled name such as `scale<3>(float*, Pair<int, int>, double)`."""
    plain = signature.replace("(anonymous namespace)::", "")
    while _BRACKETED.search(plain):
        plain = _BRACKETED.sub("", plain)
    return [
        "float"
        if name in ("float", "double")
        else "integer or pointer"
        if _INTEGER_TYPE.fullmatch(name)
        else "value"
        for name in plain.partition("(")[2].removesuffix(")").split(", ")
    ]
