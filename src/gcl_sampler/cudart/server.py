"""Answer the requests of one process of the program, with an emulated device of its own."""

import mmap
import os
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path

from gcl_sampler.cudart.protocol import Kind, Reply, Request, Status
from gcl_sampler.emulator import EmulatedDevice
from gcl_sampler.emulator.device import MAX_BLOCK_THREADS
from gcl_sampler.emulator.loader import LoadedKernel, LoadedModule
from gcl_sampler.gpu import Gpu
from gcl_sampler.support.errors import InputError


class Server:
    """`program` is the name that messages give."""

    def __init__(self, gpu: Gpu, device: EmulatedDevice, program: Path) -> None:
        self._gpu = gpu
        self._device = device
        self._program = program
        self._memory = memoryview(b"")
        self._modules: list[LoadedModule] = []
        self._kernels: list[LoadedKernel] = []

    def answer(self, request: Request) -> Reply:
        handlers: dict[Kind, Callable[[Request], Reply | None]] = {
            Kind.HELLO: self._hello,
            Kind.MAP: self._map,
            Kind.UNMAP: lambda request: self._device.heap.free(*request.numbers),
            Kind.LOAD: self._load,
            Kind.FIND_KERNEL: self._find_kernel,
            Kind.FIND_VARIABLE: self._find_variable,
            Kind.READ: lambda request: Reply(data=self._device.heap.read(*request.numbers)),
            Kind.WRITE: lambda request: self._device.heap.write(request.numbers[0], request.data),
            Kind.LAUNCH: self._launch,
            Kind.LACKS: self._lacks,
        }
        return handlers[request.kind](request) or Reply()

    def _hello(self, request: Request) -> Reply:
        (file,) = request.files
        self._memory = memoryview(mmap.mmap(file, 0))
        os.close(file)
        gpu = self._gpu
        sizes = (gpu.sm_count, gpu.l2_bytes, gpu.threads_per_sm, gpu.blocks_per_sm, gpu.shared_bytes_per_sm)
        return Reply((self._device.binary_version, *sizes, gpu.registers_per_sm), gpu.name.encode())

    def _map(self, request: Request) -> None:
        address, size, offset = request.numbers
        self._device.heap.map(address, self._memory[offset : offset + size])

    def _load(self, request: Request) -> Reply:
        self._modules.append(self._device.load_image(request.data, self._program))
        return Reply([len(self._modules) - 1])

    def _find_kernel(self, request: Request) -> Reply:
        kernel = self._modules[request.numbers[0]].kernels.get(request.data.decode())
        if kernel is None:
            return Reply(status=Status.SYMBOL_NOT_FOUND)
        self._kernels.append(kernel)
        resources = (kernel.header.registers, kernel.header.shared_bytes, kernel.stack_bytes)
        threads = kernel.max_threads or MAX_BLOCK_THREADS
        return Reply((len(self._kernels) - 1, *resources, threads, *kernel.parameter_sizes))

    def _find_variable(self, request: Request) -> Reply:
        variable = self._modules[request.numbers[0]].variables.get(request.data.decode())
        return Reply(variable) if variable else Reply(status=Status.SYMBOL_NOT_FOUND)

    def _launch(self, request: Request) -> Reply:
        number, grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream = request.numbers
        kernel = self._kernels[number]
        bounds = pairwise(accumulate(kernel.parameter_sizes, initial=0))
        arguments = [request.data[start:end] for start, end in bounds]
        printed = bytearray()
        self._device.output = printed.extend
        self._device.run(kernel, (grid_x, grid_y, grid_z), (x, y, z), arguments, shared_bytes, stream)
        return Reply(data=bytes(printed))

    def _lacks(self, request: Request) -> Reply:
        raise InputError(
            f"calls {request.data.decode()}, which the emulator's CUDA runtime lacks.", self._program
        )
