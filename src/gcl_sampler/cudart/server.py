"""Answer the requests of one process of the program, with an emulated device of its own."""

import mmap
import os
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

from gcl_sampler._native._emulator import FaultKind
from gcl_sampler.cudart import refusals
from gcl_sampler.cudart.protocol import Kind, Reply, Request, Status
from gcl_sampler.emulator import EmulatedDevice, LaunchSink
from gcl_sampler.emulator.device import MAX_BLOCK_THREADS
from gcl_sampler.emulator.loader import KernelFault, LoadedKernel, LoadedModule
from gcl_sampler.emulator.toolchain import demangle
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.console import notice

# The faults that a GPU reports too. After any other, the emulator cannot say what the program would do.
_FAULT_STATUS = {
    FaultKind.ILLEGAL_ADDRESS: Status.ILLEGAL_ADDRESS,
    FaultKind.MISALIGNED: Status.MISALIGNED_ADDRESS,
    FaultKind.BAD_JUMP: Status.INVALID_PC,
    FaultKind.TRAP: Status.LAUNCH_FAILURE,
    FaultKind.ASSERT: Status.ASSERT,
}


class ProgramSink(LaunchSink, Protocol):
    def set_profiling(self, is_on: bool, /) -> None:
        """The program called cudaProfilerStart or cudaProfilerStop."""


# Gives the sink for a process that has this environment.
SinkChooser = Callable[[Mapping[str, str]], ProgramSink]


class Server:
    """It is made from the process's first request."""

    def __init__(
        self, program: Path, gpu: Gpu, choose_sink: SinkChooser, process_id: int, hello: Request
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
        self._handlers: dict[Kind, Callable[[Request], Reply | None]] = {
            Kind.HELLO: self._describe_gpu,
            Kind.MAP: self._map,
            Kind.UNMAP: lambda request: self._device.heap.free(*request.numbers),
            Kind.LOAD: self._load,
            Kind.FIND_KERNEL: self._find_kernel,
            Kind.FIND_VARIABLE: self._find_variable,
            Kind.READ: lambda request: Reply(data=self._device.heap.read(*request.numbers)),
            Kind.WRITE: lambda request: self._device.heap.write(request.numbers[0], request.data),
            Kind.LAUNCH: self._launch,
            Kind.PROFILE: lambda request: self._sink.set_profiling(bool(request.numbers[0])),
            Kind.REFUSED: self._warn_of_refusal,
            Kind.LACKS: self._refuse_missing_call,
            Kind.DRIVER: self._refuse_driver_call,
        }

    def answer(self, request: Request) -> Reply:
        return self._handlers[request.kind](request) or Reply()

    def _describe_gpu(self, request: Request) -> Reply:
        gpu = self._gpu
        per_sm = (gpu.threads_per_sm, gpu.shared_bytes_per_sm, gpu.registers_per_sm)
        return Reply((self._device.binary_version, gpu.sm_count, gpu.l2_bytes, *per_sm), gpu.name.encode())

    def _map(self, request: Request) -> None:
        address, size, offset = request.numbers
        self._device.heap.map(address, self._memory[offset : offset + size])

    def _load(self, request: Request) -> Reply:
        *names, fatbin = request.data.split(b"\0", len(request.numbers))
        managed = {name.decode(): address for name, address in zip(names, request.numbers, strict=True)}
        self._modules.append(self._device.load_image(fatbin, self._program, managed))
        return Reply([len(self._modules) - 1])

    def _find_kernel(self, request: Request) -> Reply:
        kernel = self._modules[request.numbers[0]].kernels.get(request.data.decode())
        if kernel is None:
            return Reply(status=Status.SYMBOL_NOT_FOUND)
        self._kernels.append(kernel)
        resources = (kernel.header.registers, kernel.header.shared_bytes, kernel.stack_bytes)
        compiled_for = (kernel.max_threads or MAX_BLOCK_THREADS, kernel.cubin.binary_version)
        return Reply((len(self._kernels) - 1, *resources, *compiled_for, *kernel.parameter_sizes))

    def _find_variable(self, request: Request) -> Reply:
        variable = self._modules[request.numbers[0]].variables.get(request.data.decode())
        return Reply(variable) if variable else Reply(status=Status.SYMBOL_NOT_FOUND)

    def _launch(self, request: Request) -> Reply:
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

    def _warn_of_refusal(self, request: Request) -> None:
        number, *shape, shared_bytes, _ = request.numbers
        if number not in self._refused_kernels:
            self._refused_kernels.add(number)
            name = demangle([self._kernels[number].name])[0]
            notice(
                f"warning: {self._program}: CUDA refuses to launch {name} on {tuple(shape[:3])} blocks of "
                f"{tuple(shape[3:])} with {shared_bytes:,} dynamic shared bytes: {request.data.decode()}."
            )

    def _refuse_missing_call(self, request: Request) -> None:
        raise refusals.missing_call(request.data.decode(), self._program)

    def _refuse_driver_call(self, request: Request) -> None:
        # A library is named by its path, but an executable by what it was started as.
        caller = Path(os.fsdecode(request.data))
        if ".so" not in caller.suffixes:
            caller = self._executable
        raise refusals.driver_call(caller, self._program, self._device.binary_version)
