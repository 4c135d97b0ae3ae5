"""A Device that executes SASS on the CPU and hands each launch's records to a sink."""

import dataclasses
import math
import struct
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _emulator as native
from gcl_sampler.emulator.device import CheckedDevice, Variable
from gcl_sampler.emulator.heap import Heap
from gcl_sampler.emulator.images import select_code
from gcl_sampler.emulator.loader import LoadedKernel, LoadedModule, load_module
from gcl_sampler.emulator.module import Kernel, Module
from gcl_sampler.emulator.statistics import value_statistics
from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.presets import WARP_LANES
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Dim3, Header
from gcl_sampler.traces.records import Records
from gcl_sampler.traces.values import with_values

BINARY_VERSIONS = {"turing": 75, "ampere": 86, "ada": 89}
# An A100 runs no sm_86 code, so comparing with one needs its own.
KNOWN_BINARY_VERSIONS = (80, *BINARY_VERSIONS.values())
# Marks a trace as emulated; the value is this key's format version.
EMULATED_KEY = "gcl emulated"

MAX_LAUNCH_WARPS = 1 << 26
MAX_BLOCK_INSTRUCTIONS = 1 << 24
VALUES_PER_INSTRUCTION = 1 << 16
BATCH_INSTRUCTIONS = 1 << 18

# Local addresses count down from here, as in real traces.
_STACK_TOP = 0xFF_FCC0
# CUDA's default allowance for recursion.
_SPARE_STACK_BYTES = 1024
# The start of constant bank 0: block, grid, the shared and local windows, stack pointer, dynamic shared size.
_LAUNCH_CONSTANTS = struct.Struct("<3I3IQQII")


@dataclass(frozen=True, eq=False)
class EmulatedLaunch:
    """One finished launch. The counts are the whole launch's, whichever blocks were recorded."""

    header: Header
    batches: Iterable[Records]  # readable once, during the sink's call
    warp_instructions: int
    thread_instructions: int
    # What each active lane wrote on the representative SM, and at which PC (ascending).
    value_pcs: NDArray[np.uint32]
    values: NDArray[np.int32]

    @cached_property
    def header_with_values(self) -> Header:
        return with_values(self.header, value_statistics(self.value_pcs, self.values))


class LaunchSink(Protocol):
    def block_stride(self, header: Header) -> int:
        """Blocks 0, stride, 2 stride... are recorded: 1 for all, the SM count for one SM, 0 for none."""

    def copied(self, address: int, size: int) -> None:
        """The driver copied this range to the device."""

    def launched(self, launch: EmulatedLaunch) -> None: ...


class EmulatedDevice(CheckedDevice):
    def __init__(self, gpu: Gpu, sink: LaunchSink, binary_version: int | None = None) -> None:
        binary_version = binary_version or BINARY_VERSIONS.get(gpu.name)
        if binary_version is None or binary_version not in KNOWN_BINARY_VERSIONS:
            raise InputError(
                f"cannot emulate {gpu.name}.", hint=f"Choose one of: {', '.join(BINARY_VERSIONS)}."
            )
        super().__init__(binary_version)
        self._gpu = gpu
        self._sink = sink
        self.heap = Heap()
        self.output: Callable[[bytes], object] = _to_stderr  # takes what kernels print
        self._loaded: dict[str, LoadedKernel] = {}
        self._launch_count = 0

    def load_image(self, image: bytes, origin: Path) -> LoadedModule:
        """Place a cubin, a fatbin or PTX in memory. Messages name it by `origin`."""
        return load_module(select_code(image, self.binary_version, origin).cubin, origin, self.heap)

    def _load(self, module: Module) -> dict[str, Variable]:
        loaded = load_module(module.cubin, module.source, self.heap)
        self._loaded |= loaded.kernels
        return loaded.variables

    def _allocate(self, size: int) -> int:
        return self.heap.allocate(size)

    def _write(self, address: int, data: bytes) -> None:
        self.heap.write(address, data)
        self._sink.copied(address, len(data))

    def _read(self, address: int, size: int) -> bytes:
        return self.heap.read(address, size)

    def _zero(self, address: int, size: int) -> None:
        self.heap.fill(address, 0, size)

    def _launch(
        self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: list[bytes], shared_bytes: int
    ) -> None:
        self.run(self._loaded[kernel.name], grid, block, arguments, shared_bytes)

    def run(
        self,
        loaded: LoadedKernel,
        grid: Dim3,
        block: Dim3,
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
        stream: int = 0,
    ) -> None:
        """Run a kernel to its end, given the bytes of each parameter. `stream` only labels the trace."""
        if cause := self.misfit(loaded, grid, block, shared_bytes):
            raise InputError(f"launch {self._launch_count + 1} ({loaded.name}) {cause}.")
        header = dataclasses.replace(
            loaded.header,
            kernel_id=self._launch_count + 1,
            grid=grid,
            block=block,
            shared_bytes=loaded.header.shared_bytes + shared_bytes,
            binary_version=loaded.cubin.binary_version,
            stream=stream,
            extra={EMULATED_KEY: "1"},
        )
        self._launch_count += 1
        constants = (*block, *grid, header.shared_base, header.local_base, _STACK_TOP, shared_bytes)
        loaded.set_constants(self.heap, _LAUNCH_CONSTANTS.pack(*constants), arguments)
        launch = native.Launch(
            loaded.lowered.program,
            self.heap.memory,
            grid,
            block,
            (header.shared_base, header.shared_bytes),
            (header.local_base, _STACK_TOP, loaded.stack_bytes + _SPARE_STACK_BYTES),
            (self._sink.block_stride(header), self._gpu.sm_count),
            (VALUES_PER_INSTRUCTION, MAX_BLOCK_INSTRUCTIONS),
        )
        with ExitStack() as stack:
            try:
                columns = _run(launch, stack)
            except native.Fault as fault:
                place = launch.instruction, header.kernel_id, launch.block
                raise loaded.explain(launch.fault_kind, str(fault), *place) from None
            batches = (Records(loaded.instructions, *batch) for batch in columns if len(batch[0]))
            counts = launch.warp_instructions, launch.thread_instructions
            self._sink.launched(EmulatedLaunch(header, batches, *counts, *launch.values()))

    def misfit(self, kernel: LoadedKernel, grid: Dim3, block: Dim3, shared_bytes: int = 0) -> str | None:
        """Why this launch cannot start, if it cannot. `shared_bytes` is the dynamic part."""
        gpu, threads, registers = self._gpu, math.prod(block), kernel.header.registers
        shared_bytes += kernel.header.shared_bytes
        if shared_bytes > gpu.shared_bytes_per_sm:
            return f"needs {shared_bytes:,} shared bytes, and an SM has {gpu.shared_bytes_per_sm:,}"
        if registers * threads > gpu.registers_per_sm:
            return f"needs {registers} registers for each of {threads} threads: too many"
        if kernel.max_threads and threads > kernel.max_threads:
            return f"has {threads} threads in a block, but was compiled for at most {kernel.max_threads}"
        if math.prod(grid) * -(-threads // WARP_LANES) > MAX_LAUNCH_WARPS:
            return f"has more warps than the emulator's limit of {MAX_LAUNCH_WARPS:,}"
        return None


def _to_stderr(text: bytes) -> None:
    sys.stderr.write(text.decode(errors="replace"))


def _run(launch: native.Launch, stack: ExitStack) -> Iterator[tuple[NDArray[Any], ...]]:
    """Finish the launch. Its header needs the values, so all batches but the last wait on disk."""
    spool: IO[bytes] | None = None
    spooled = 0
    last = launch.run(BATCH_INSTRUCTIONS)
    while not launch.finished:
        spool = spool or stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for column in last:
            np.save(spool, column)
        spooled += 1
        last = launch.run(BATCH_INSTRUCTIONS)

    def replay() -> Iterator[tuple[NDArray[Any], ...]]:
        if spool:
            spool.seek(0)
            yield from (tuple(np.load(spool) for _ in last) for _ in range(spooled))
        yield last

    return replay()
