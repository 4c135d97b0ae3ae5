"""Answer the requests of one process of the program, with an emulated device of its own."""

import mmap
import os
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

from gcl_sampler._native._emulator import FaultKind
from gcl_sampler.cudart import refusals
from gcl_sampler.cudart.protocol import Reply, ReplyStatus, RequestKind, RuntimeRequest
from gcl_sampler.emulator import EmulatedDevice, LaunchSink
from gcl_sampler.emulator.cubin import Cubin
from gcl_sampler.emulator.device import CUDA_THREAD_LIMIT
from gcl_sampler.emulator.loader import KernelFault, LoadedKernel, LoadedModule
from gcl_sampler.emulator.toolchain import source_names
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.console import notice

_PTX_VERSION_BYTES = slice(26, 28)
# The faults that a GPU reports too. After any other, the emulator cannot say what the program would do.
_FAULT_STATUS = {
    FaultKind.ILLEGAL_ADDRESS: ReplyStatus.ILLEGAL_ADDRESS,
    FaultKind.MISALIGNED: ReplyStatus.MISALIGNED_ADDRESS,
    FaultKind.BAD_JUMP: ReplyStatus.INVALID_PC,
    FaultKind.TRAP: ReplyStatus.LAUNCH_FAILURE,
    FaultKind.ASSERT: ReplyStatus.ASSERT,
}


class ProgramSink(LaunchSink, Protocol):
    def set_profiling(self, is_on: bool, /) -> None:
        """The program called cudaProfilerStart or cudaProfilerStop."""


# Gives the sink for a process that has this environment.
SinkChooser = Callable[[Mapping[str, str]], ProgramSink]


class ProcessServer:
    """Serves one process. It is made from that process's first request."""

    def __init__(
        self, program: Path, gpu: Gpu, choose_sink: SinkChooser, process_id: int, hello: RuntimeRequest
    ) -> None:
        (memory_file,) = hello.files
        self._memory = memoryview(mmap.mmap(memory_file, 0))
        os.close(memory_file)
        entries = (entry.partition("=") for entry in hello.data.decode(errors="replace").split("\0"))
        self._sink = choose_sink({name: value for name, _, value in entries})
        self._executable = Path(f"/proc/{process_id}/exe").resolve()
        # Behind a script, messages name the executable that the script started.
        is_own = program.suffix == ".cu" or program.resolve() == self._executable
        self._program = program if is_own else self._executable
        self._gpu = gpu
        self._device = EmulatedDevice(gpu, self._sink)
        # On a GPU, a load just outside an array finds mapped memory, and real programs rely on it.
        self._device.forgives_stray_loads = True
        self._modules: list[LoadedModule] = []
        self._kernels: list[LoadedKernel] = []
        self._refused_kernels: set[int] = set()
        self.fault: KernelFault | None = None

    def answer(self, request: RuntimeRequest) -> Reply:
        heap, numbers = self._device.heap, request.numbers
        match request.kind:
            case RequestKind.HELLO:
                return self._describe_gpu()
            case RequestKind.MAP:
                address, size, offset = numbers
                heap.map(address, self._memory[offset : offset + size])
            case RequestKind.UNMAP:
                heap.free(*numbers)
            case RequestKind.LOAD:
                return self._load(request)
            case RequestKind.FIND_KERNEL:
                return self._find_kernel(request)
            case RequestKind.FIND_VARIABLE:
                return self._find_variable(request)
            case RequestKind.READ:
                return Reply(data=heap.read(*numbers))
            case RequestKind.WRITE:
                heap.write(numbers[0], request.data)
            case RequestKind.LAUNCH:
                return self._launch(request)
            case RequestKind.PROFILE:
                self._sink.set_profiling(bool(numbers[0]))
            case RequestKind.REFUSED:
                self._warn_of_refusal(request)
            case RequestKind.LACKS:
                raise refusals.missing_call(request.data.decode(), self._program)
            case RequestKind.DRIVER:
                raise refusals.driver_call(self._caller(request), self._program, self._device.binary_version)
        return Reply()

    def _describe_gpu(self) -> Reply:
        gpu = self._gpu
        per_sm = (gpu.threads_per_sm, gpu.shared_bytes_per_sm, gpu.registers_per_sm)
        return Reply((self._device.binary_version, gpu.sm_count, gpu.l2_bytes, *per_sm), gpu.name.encode())

    def _load(self, request: RuntimeRequest) -> Reply:
        *names, fatbin = request.data.split(b"\0", len(request.numbers))
        managed = {name.decode(): address for name, address in zip(names, request.numbers, strict=True)}
        self._modules.append(self._device.load_image(fatbin, self._program, managed))
        return Reply([len(self._modules) - 1])

    def _find_kernel(self, request: RuntimeRequest) -> Reply:
        kernel = self._modules[request.numbers[0]].kernels.get(request.data.decode())
        if kernel is None:
            return Reply(status=ReplyStatus.SYMBOL_NOT_FOUND)
        self._kernels.append(kernel)
        resources = (kernel.header.registers, kernel.header.shared_bytes, kernel.stack_bytes)
        compiled_for = (
            kernel.max_threads or CUDA_THREAD_LIMIT,
            _ptx_version(kernel.cubin),
            kernel.cubin.binary_version,
        )
        return Reply((len(self._kernels) - 1, *resources, *compiled_for, *kernel.parameter_sizes))

    def _find_variable(self, request: RuntimeRequest) -> Reply:
        variable = self._modules[request.numbers[0]].variables.get(request.data.decode())
        return Reply(variable) if variable else Reply(status=ReplyStatus.SYMBOL_NOT_FOUND)

    def _launch(self, request: RuntimeRequest) -> Reply:
        if self.fault:
            # The program reset the device and goes on, but its traces already lack a launch.
            raise self.fault
        number, gx, gy, gz, x, y, z, shared_bytes, is_cooperative, stream, stack_bytes = request.numbers
        kernel = self._kernels[number]
        bounds = pairwise(accumulate(kernel.parameter_sizes, initial=0))
        arguments = [request.data[start:end] for start, end in bounds]
        printed = bytearray()
        self._device.output = printed.extend
        self._device.spare_stack_bytes = stack_bytes
        try:
            self._device.run(
                kernel, (gx, gy, gz), (x, y, z), arguments, shared_bytes, stream, bool(is_cooperative)
            )
        except KernelFault as fault:
            if fault.kind not in _FAULT_STATUS:
                raise
            self.fault = fault
            return Reply(data=bytes(printed), status=_FAULT_STATUS[fault.kind])
        return Reply(data=bytes(printed))

    def _warn_of_refusal(self, request: RuntimeRequest) -> None:
        number, *shape, shared_bytes, _ = request.numbers
        if number not in self._refused_kernels:
            self._refused_kernels.add(number)
            name = source_names([self._kernels[number].name])[0]
            notice(
                f"warning: {self._program}: CUDA refuses to launch {name} on {tuple(shape[:3])} blocks of "
                f"{tuple(shape[3:])} with {shared_bytes:,} dynamic shared bytes: {request.data.decode()}."
            )

    def _caller(self, request: RuntimeRequest) -> Path:
        """The file that called the driver. The request has a library's path, but not an executable's."""
        named = Path(os.fsdecode(request.data))
        return named if ".so" in named.suffixes else self._executable


def _ptx_version(cubin: Cubin) -> int:
    """The generation that the source was compiled for, which may be older than that of the machine code.

    CUB chooses its block sizes by it, and they must be those that its kernels were compiled with.
    """
    note = cubin.sections.get(".note.nv.cuinfo", b"")
    return int.from_bytes(note[_PTX_VERSION_BYTES], "little") or cubin.binary_version
