"""A Device that executes SASS on the CPU and hands each launch's records to a sink."""

import dataclasses
import struct
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gcl_sampler._native import _emulator as native
from gcl_sampler.emulator.device import CheckedDevice
from gcl_sampler.emulator.loader import Heap, LoadedKernel, load_module
from gcl_sampler.emulator.statistics import value_statistics
from gcl_sampler.emulator.toolchain import Kernel, Module
from gcl_sampler.gpu import Gpu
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
        self._heap = Heap()
        self._loaded: dict[str, LoadedKernel] = {}
        self._launch_count = 0

    def _load(self, module: Module) -> None:
        self._loaded.update(load_module(module, self._heap))

    def _allocate(self, size: int) -> int:
        return self._heap.allocate(size)

    def _write(self, address: int, data: bytes) -> None:
        self._heap.memory.write(address, data)
        self._sink.copied(address, len(data))

    def _read(self, address: int, size: int) -> bytes:
        return self._heap.memory.read(address, size)

    def _zero(self, address: int, size: int) -> None:
        self._heap.memory.write(address, bytes(size))

    def _launch(
        self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: list[bytes], shared_bytes: int
    ) -> None:
        loaded = self._loaded[kernel.name]
        header = dataclasses.replace(
            loaded.header,
            kernel_id=self._launch_count + 1,
            grid=grid,
            block=block,
            shared_bytes=loaded.header.shared_bytes + shared_bytes,
            binary_version=self.binary_version,
            extra={EMULATED_KEY: "1"},
        )
        self._check_fits(header)
        self._launch_count += 1
        constants = (*block, *grid, header.shared_base, header.local_base, _STACK_TOP, shared_bytes)
        loaded.set_constants(self._heap, _LAUNCH_CONSTANTS.pack(*constants), arguments)
        launch = native.Launch(
            loaded.lowered.program,
            self._heap.memory,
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
                raise loaded.explain(str(fault), launch.instruction, header.kernel_id, launch.block) from None
            batches = (Records(loaded.instructions, *batch) for batch in columns if len(batch[0]))
            counts = launch.warp_instructions, launch.thread_instructions
            self._sink.launched(EmulatedLaunch(header, batches, *counts, *launch.values()))

    def _check_fits(self, header: Header) -> None:
        gpu = self._gpu
        if header.shared_bytes > gpu.shared_bytes_per_sm:
            cause = f"needs {header.shared_bytes:,} shared bytes, and an SM has {gpu.shared_bytes_per_sm:,}"
        elif header.registers * header.block_threads > gpu.registers_per_sm:
            cause = f"needs {header.registers} registers for each of {header.block_threads} threads: too many"
        elif header.block_count * header.block_warps > MAX_LAUNCH_WARPS:
            cause = f"has more warps than the emulator's limit of {MAX_LAUNCH_WARPS:,}"
        else:
            return
        raise InputError(f"launch {header.kernel_id} ({header.name}) {cause}.")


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
