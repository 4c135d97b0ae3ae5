"""What a driver sees of a GPU: load, allocate, copy and launch."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gcl_sampler.emulator.module import KernelEntry, Module, Parameter, read_module
from gcl_sampler.emulator.toolchain import source_names
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Dim3

MAX_GRID = ((1 << 31) - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
CUDA_THREAD_LIMIT = 1024  # in one block

_TRITON_HINT = "Triton adds two pointers to scratch memory after a kernel's own arguments. Pass 0 for each."

Extent = int | Sequence[int]


@dataclass(frozen=True)
class Buffer:
    """An array in device memory. `buffer[i]` and `buffer[i:j]` are views along its first axis."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, index: int | slice) -> "Buffer":
        rows = range(self.shape[0])[index]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if isinstance(rows, int):
            return Buffer(self.address + rows * row_bytes, self.shape[1:], self.dtype)
        if rows.step != 1:
            raise InputError("a view of a buffer must be contiguous.")
        return Buffer(self.address + rows.start * row_bytes, (len(rows), *self.shape[1:]), self.dtype)


class Variable(NamedTuple):
    """Where a `__device__` or `__constant__` variable lies."""

    address: int
    size: int


class CheckedLaunch(NamedTuple):
    """A launch within CUDA's limits, with the bytes of each argument and its dynamic shared bytes."""

    kernel: KernelEntry
    grid: Dim3
    block: Dim3
    arguments: list[bytes]
    shared_bytes: int
    cooperative: bool


class Device(Protocol):
    """What a Python driver's `main` is given: a GPU, real or emulated.

    Every call has finished when it returns.
    """

    @property
    def binary_version(self) -> int:
        """The SM version that sources are compiled for, such as 86."""

    def load(self, source: Path | str, options: Sequence[str] = ()) -> None:
        """Make a file's kernels ready to launch: a cubin, a fatbin, PTX, or CUDA source with nvcc options."""

    def variable(self, name: str, dtype: DTypeLike) -> Buffer:
        """Return a loaded `__constant__` or `__device__` variable, as a flat buffer of this type."""

    def allocate(self, shape: Extent, dtype: DTypeLike) -> Buffer:
        """Return a new buffer that is filled with zeros."""

    def to_device(self, array: ArrayLike) -> Buffer:
        """Return a new buffer that holds a copy of the array."""

    def upload(self, buffer: Buffer, array: ArrayLike) -> None:
        """Copy an array into a buffer of the same type and size."""

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """Return a copy of the buffer's contents."""

    def zero(self, buffer: Buffer) -> None:
        """Fill the buffer with zeros."""

    def launch(
        self,
        kernel: str,
        grid: Extent,
        block: Extent,
        *arguments: Any,
        shared_bytes: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Run a kernel, named as in its source (`scale`, `linear<true>`) or by its mangled name.

        A pointer takes a buffer, a scalar a number, and a structure `bytes` or a NumPy structured scalar.
        `shared_bytes` is the dynamic shared memory. A kernel that calls `grid.sync()` needs `cooperative`.
        """


class CheckedDevice(ABC):
    """The part of a Device that is the same on any machine: compiling, and checking each call."""

    def __init__(self, binary_version: int) -> None:
        self.binary_version = binary_version
        self._kernels: dict[str, KernelEntry] = {}
        self._variables: dict[str, Variable] = {}

    @abstractmethod
    def _load(self, module: Module) -> dict[str, Variable]:
        """Load a module, and return its variables by mangled name."""

    @abstractmethod
    def _allocate(self, size: int) -> int:
        """The address of this many new zero bytes."""

    @abstractmethod
    def _write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def _read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def _zero(self, address: int, size: int) -> None: ...

    @abstractmethod
    def _launch(self, launch: CheckedLaunch) -> None: ...

    def load(self, source: Path | str, options: Sequence[str] = ()) -> None:
        module = read_module(Path(source), self.binary_version, options)
        self._variables |= self._load(module)
        self._kernels.update((kernel.name, kernel) for kernel in module.kernels)

    def variable(self, name: str, dtype: DTypeLike) -> Buffer:
        spelled = dict(zip(source_names(list(self._variables)), self._variables.values(), strict=True))
        found, item = self._variables.get(name) or spelled.get(name), np.dtype(dtype)
        if found is None:
            listed = ", ".join(known for known in spelled if not known.startswith("$")) or "none"
            raise InputError(f"no loaded variable is named {name}.", hint=f"Loaded variables: {listed}")
        if item.hasobject or not item.itemsize or found.size % item.itemsize:
            raise InputError(f"{name} has {found.size} bytes, which is not a whole number of {item}.")
        return Buffer(found.address, (found.size // item.itemsize,), item)

    def allocate(self, shape: Extent, dtype: DTypeLike) -> Buffer:
        layout = Buffer(0, _sizes(shape), np.dtype(dtype))
        if min(layout.shape, default=0) < 0 or layout.dtype.hasobject:
            raise InputError(f"cannot allocate an array of shape {layout.shape} and type {layout.dtype}.")
        return Buffer(self._allocate(layout.nbytes), layout.shape, layout.dtype)

    def to_device(self, array: ArrayLike) -> Buffer:
        array = np.asarray(array)
        buffer = self.allocate(array.shape, array.dtype)
        self.upload(buffer, array)
        return buffer

    def upload(self, buffer: Buffer, array: ArrayLike) -> None:
        array = np.asarray(array)
        if (array.dtype, array.nbytes) != (buffer.dtype, buffer.nbytes):
            raise InputError(
                f"cannot upload {array.dtype}{list(array.shape)} into {buffer.dtype}{list(buffer.shape)}."
            )
        self._write(buffer.address, array.tobytes())

    def download(self, buffer: Buffer) -> NDArray[Any]:
        data = self._read(buffer.address, buffer.nbytes)
        return np.frombuffer(data, buffer.dtype).reshape(buffer.shape).copy()

    def zero(self, buffer: Buffer) -> None:
        self._zero(buffer.address, buffer.nbytes)

    def launch(
        self,
        kernel: str,
        grid: Extent,
        block: Extent,
        *arguments: Any,
        shared_bytes: int = 0,
        cooperative: bool = False,
    ) -> None:
        found = self._find(kernel)
        threads = _dimensions("block", block, MAX_BLOCK)
        if math.prod(threads) > CUDA_THREAD_LIMIT:
            raise InputError(f"the block {threads} has more than {CUDA_THREAD_LIMIT} threads.")
        if shared_bytes < 0:
            raise InputError(f"shared_bytes is {shared_bytes}.")
        if len(arguments) != len(found.parameters):
            lacks_two_pointers = [each.size for each in found.parameters[len(arguments) :]] == [8, 8]
            raise InputError(
                f"{found.signature} takes {len(found.parameters)} arguments, not {len(arguments)}.",
                hint=_TRITON_HINT if lacks_two_pointers and found.name == found.signature else None,
            )
        packed = [_pack(found, number, argument) for number, argument in enumerate(arguments)]
        blocks = _dimensions("grid", grid, MAX_GRID)
        self._launch(CheckedLaunch(found, blocks, threads, packed, operator.index(shared_bytes), cooperative))

    def _find(self, name: str) -> KernelEntry:
        matches = [kernel for kernel in self._kernels.values() if name.replace(" ", "") in kernel.aliases]
        if len(matches) == 1:
            return matches[0]
        listed = "; ".join(kernel.signature for kernel in matches or self._kernels.values()) or "none"
        if matches:
            raise InputError(f"several kernels are named {name}.", hint=f"Name one of: {listed}")
        raise InputError(f"no loaded kernel is named {name}.", hint=f"Loaded kernels: {listed}")


def _sizes(extent: Extent) -> tuple[int, ...]:
    return tuple(map(operator.index, extent if isinstance(extent, Sequence) else [extent]))


def _dimensions(what: str, extent: Extent, limits: Dim3) -> Dim3:
    sizes = _sizes(extent)
    if not 0 < len(sizes) <= 3 or not all(
        0 < size <= limit for size, limit in zip(sizes, limits, strict=False)
    ):
        raise InputError(f"the {what} {sizes} is outside CUDA's limits of 1 to {limits}.")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _pack(kernel: KernelEntry, number: int, argument: object) -> bytes:
    parameter = kernel.parameters[number]
    data = _as_parameter(parameter, argument)
    if data is None or len(data) != parameter.size:
        raise InputError(
            f"argument {number + 1} of {kernel.signature} is {argument!r:.60}, which is not a "
            f"{parameter.size}-byte {parameter.kind}.",
            hint="A pointer takes a buffer, a scalar a number, and a structure bytes or a NumPy scalar.",
        )
    return data


def _as_parameter(parameter: Parameter, argument: object) -> bytes | None:
    if isinstance(argument, np.ndarray) and argument.ndim == 0:
        argument = argument[()]
    is_untyped = parameter.kind == "value"
    if isinstance(argument, bytes):
        return argument if is_untyped or parameter.kind == "structure" else None
    if parameter.kind == "structure" or (is_untyped and isinstance(argument, np.void)):
        return argument.tobytes() if isinstance(argument, np.generic) else None
    if parameter.kind == "float" or (is_untyped and isinstance(argument, float | np.floating)):
        is_number = isinstance(argument, int | float | np.integer | np.floating)
        fits = is_number and parameter.size in (2, 4, 8)
        return np.array(argument, f"<f{parameter.size}").tobytes() if fits else None
    if isinstance(argument, Buffer):
        return argument.address.to_bytes(8, "little")
    if isinstance(argument, int | np.integer | np.bool_):
        limit = 1 << 8 * parameter.size
        if -limit // 2 <= int(argument) < limit:
            return (int(argument) % limit).to_bytes(parameter.size, "little")
    return None
