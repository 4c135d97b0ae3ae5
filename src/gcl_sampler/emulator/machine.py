"""A Device that executes SASS on the CPU and hands each launch's records to a sink."""

import dataclasses
import math
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from gcl_sampler._native import _emulator as native
from gcl_sampler.emulator.constants import STACK_TOP, driver_constants
from gcl_sampler.emulator.device import CheckedDevice, CheckedLaunch, Variable
from gcl_sampler.emulator.heap import Heap
from gcl_sampler.emulator.images import select_code
from gcl_sampler.emulator.launch import PIECE_RECORDS, Columns, EmulatedLaunch, LaunchSink
from gcl_sampler.emulator.loader import LoadedKernel, LoadedModule, load_module
from gcl_sampler.emulator.module import Module
from gcl_sampler.emulator.services import ServiceFault, Services
from gcl_sampler.emulator.toolchain import source_names
from gcl_sampler.gpu import Gpu
from gcl_sampler.gpu.presets import GENERATIONS, WARP_LANES
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.traces.header import Dim3, Header

BINARY_VERSIONS = {name: GENERATIONS[name].binary_version for name in ("turing", "ampere", "ada")}
# An A100 cannot run sm_86 code, so a comparison with its traces needs sm_80 too.
KNOWN_BINARY_VERSIONS = (80, *BINARY_VERSIONS.values())
# Marks a trace as emulated; the value is this key's format version.
EMULATED_KEY = "gcl emulated"

MAX_LAUNCH_WARPS = 1 << 26
MAX_BLOCK_INSTRUCTIONS = 1 << 28
BLOCK_LIMIT_VARIABLE = "GCL_SAMPLER_BLOCK_LIMIT"
VALUES_PER_INSTRUCTION = 1 << 16
# Of a block's records, what does not fit in this much memory waits on disk.
LOG_BYTES = 8 << 20
# A GPU maps memory in pages of this size, so a load that strays less far often goes unnoticed there.
STRAY_LOAD_BYTES = 2 << 20
_GRID_BARRIER_BYTES = 8


def binary_version_of(gpu: Gpu, chosen: int | None = None) -> int:
    """The SM version that this GPU is emulated with."""
    binary_version = chosen or BINARY_VERSIONS.get(gpu.name)
    if binary_version is None or binary_version not in KNOWN_BINARY_VERSIONS:
        raise InputError(f"cannot emulate {gpu.name}.", hint=f"Choose one of: {', '.join(BINARY_VERSIONS)}.")
    return binary_version


class EmulatedDevice(CheckedDevice):
    def __init__(self, gpu: Gpu, sink: LaunchSink, binary_version: int | None = None) -> None:
        super().__init__(binary_version_of(gpu, binary_version))
        self._gpu = gpu
        self._sink = sink
        self.heap = Heap()
        self.output: Callable[[bytes], object] = _to_stderr  # takes what kernels print
        self._loaded: dict[str, LoadedKernel] = {}
        # Each thread's stack beyond what the compiler counts. This is CUDA's default allowance for recursion.
        self.spare_stack_bytes = 1024
        self.forgives_stray_loads = False
        self._forgiven: set[str] = set()
        self._launch_count = 0
        self.warp_instructions = 0  # of all launches so far

    def load_image(self, image: bytes, origin: Path, placed: Mapping[str, int] | None = None) -> LoadedModule:
        """Place a cubin, a fatbin or PTX in memory. Messages name it by `origin`."""
        return load_module(select_code(image, self.binary_version, origin).cubin, origin, self.heap, placed)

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

    def _launch(self, launch: CheckedLaunch) -> None:
        kernel, grid, block, arguments, shared_bytes, cooperative = launch
        self.run(self._loaded[kernel.name], grid, block, arguments, shared_bytes, cooperative=cooperative)

    def run(
        self,
        loaded: LoadedKernel,
        grid: Dim3,
        block: Dim3,
        arguments: Sequence[bytes],
        shared_bytes: int = 0,
        stream: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Run a kernel to its end, given the bytes of each parameter. `stream` only labels the trace.

        The blocks of a cooperative launch take turns, so that they can wait for one another.
        """
        if cause := self._misfit(loaded, grid, block, shared_bytes, cooperative):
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
        barrier = self._grid_barrier if cooperative else 0
        constants = driver_constants(header, shared_bytes, loaded.banks, self._gpu.sm_count, barrier)
        loaded.set_constants(self.heap, constants, arguments)
        if cooperative:
            self.heap.fill(barrier, 0, _GRID_BARRIER_BYTES)
        services = Services(self.heap, self.output)
        execution = self._start(loaded, header, services, cooperative)
        advance = partial(_advance, execution, loaded, header.kernel_id)
        with ExitStack() as cleanup:
            cleanup.enter_context(services.serving(execution))
            self._sink.launched(EmulatedLaunch(header, loaded.instructions, execution, advance, cleanup))
            while not execution.finished:
                advance(PIECE_RECORDS, False)
        self.warp_instructions += execution.warp_instructions
        if execution.stray_loads and loaded.name not in self._forgiven:
            self._forgiven.add(loaded.name)
            (name,) = source_names([loaded.name])
            notice(f"warning: {name} loads from outside its arrays, and was given zeros.")

    def _misfit(
        self, kernel: LoadedKernel, grid: Dim3, block: Dim3, shared_bytes: int, cooperative: bool
    ) -> str | None:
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
        capacity = gpu.sm_count * gpu.resident_blocks(threads, registers, shared_bytes)
        if cooperative and math.prod(grid) > capacity:
            return (
                f"is cooperative with {math.prod(grid):,} blocks, but the GPU holds only {capacity:,} at once"
            )
        return None

    @cached_property
    def _grid_barrier(self) -> int:
        """A cooperative launch's counter. It lies among the constant banks, and so moves no allocation."""
        return self.heap.allocate_bank()

    def _start(
        self, loaded: LoadedKernel, header: Header, services: Services, cooperative: bool
    ) -> native.Launch:
        shape = native.Shape(
            grid=header.grid,
            block=header.block,
            shared_base=header.shared_base,
            shared_bytes=header.shared_bytes,
            local_base=header.local_base,
            stack_top=STACK_TOP,
            stack_bytes=loaded.stack_bytes + self.spare_stack_bytes,
            sm_count=self._gpu.sm_count,
        )
        schedule = native.Schedule(
            record_stride=self._sink.block_stride(header),
            is_cooperative=cooperative,
            wave_instruction_limit=_block_limit(),
            log_bytes=LOG_BYTES,
            spill_directory=tempfile.gettempdir(),
        )
        policy = native.Policy(
            values_per_instruction=VALUES_PER_INSTRUCTION,
            stray_load_bytes=STRAY_LOAD_BYTES if self.forgives_stray_loads else 0,
            first_clock=self.warp_instructions,
            host_call=services.call,
        )
        return native.Launch(loaded.lowered.program, self.heap.memory, shape, schedule, policy)


def _advance(
    execution: native.Launch, loaded: LoadedKernel, launch: int, records: int, whole_blocks: bool
) -> Columns:
    try:
        return execution.next_piece(records, whole_blocks)
    except native.Fault as fault:
        kind, cause = execution.fault_kind, str(fault)
    except ServiceFault as fault:
        kind, cause = fault.kind, str(fault)
    except native.SpillError as error:
        cause = f"cannot hold the records of a long block: {error}."
        raise GclError(cause, tempfile.gettempdir(), hint="Free some space, or set TMPDIR.") from None
    raise loaded.explain(kind, cause, execution.instruction, launch, execution.block)


def _block_limit() -> int:
    text = os.environ.get(BLOCK_LIMIT_VARIABLE) or str(MAX_BLOCK_INSTRUCTIONS)
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f"{BLOCK_LIMIT_VARIABLE} is {text[:40]!r}, not a number of warp instructions.")
    return int(text)


def _to_stderr(text: bytes) -> None:
    sys.stderr.write(text.decode(errors="replace"))
