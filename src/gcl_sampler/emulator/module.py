"""A file of kernels as a driver sees it: their names, and what their parameters take."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from gcl_sampler.emulator.cubin import Code, Cubin
from gcl_sampler.emulator.images import is_binary_image, select_code
from gcl_sampler.emulator.toolchain import compile_cuda, source_names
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
class KernelEntry:
    name: str  # mangled
    signature: str
    parameters: tuple[Parameter, ...]

    @cached_property
    def aliases(self) -> frozenset[str]:
        """The names that a driver may call it by, without spaces."""
        plain = _without_parameters(self.signature.replace("(anonymous namespace)::", ""))
        names = (self.name, self.signature, plain, plain.partition("<")[0])
        return frozenset(name.replace(" ", "") for name in names)


@dataclass(frozen=True)
class Module:
    source: Path
    cubin: Cubin
    kernels: tuple[KernelEntry, ...]


def read_module(path: Path, binary_version: int, options: Sequence[str] = ()) -> Module:
    """Read a cubin, a fatbin or PTX, or compile CUDA source with the further nvcc options."""
    code = _read_code(path, binary_version, options)
    names, declarations = code.cubin.kernels, dict(_PTX_ENTRY.findall(code.ptx))
    kernels = []
    for name, signature in zip(names, source_names(names), strict=True):
        sizes = [size for _, size in code.cubin.parameters(name)]
        kinds = _kinds_in_ptx(declarations[name]) if name in declarations else _kinds_in_signature(signature)
        if len(kinds) != len(sizes):
            kinds = ["value"] * len(sizes)
        kernels.append(KernelEntry(name, signature, tuple(map(Parameter, kinds, sizes))))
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


def _without_parameters(signature: str) -> str:
    """Cut the last pair of parentheses. Earlier ones belong to template arguments, as in `step<(Mode)1>`."""
    depth = 0
    for place in reversed(range(len(signature))):
        depth += (signature[place] == ")") - (signature[place] == "(")
        if not depth:
            return signature[:place] if signature[place] == "(" else signature
    return signature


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
    return list(map(_kind_of_type, plain.partition("(")[2].removesuffix(")").split(", ")))


def _kind_of_type(name: str) -> ParameterKind:
    if name in ("float", "double"):
        return "float"
    return "integer or pointer" if _INTEGER_TYPE.fullmatch(name) else "value"
