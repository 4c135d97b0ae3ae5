"""A Device for a real GPU, so that the emulator's drivers run on hardware unchanged.

python -m gcl_sampler.tracing.cuda_device DRIVER.py [ARGUMENT...]
"""

import ctypes
import sys
from contextlib import suppress
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

from gcl_sampler.emulator.device import CheckedDevice, CheckedLaunch, Variable
from gcl_sampler.emulator.driver import DRIVER_HINT, run_driver
from gcl_sampler.emulator.module import Module
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError
from gcl_sampler.tracing.cuda import CudaDriver

_MAX_DYNAMIC_SHARED_BYTES = 8  # the function attribute


class CudaDevice(CheckedDevice):
    def __init__(self) -> None:
        self._driver = CudaDriver()
        super().__init__(self._driver.binary_version)
        self._functions: dict[str, c_void_p] = {}
        context = c_void_p()
        self._driver.call("cuDevicePrimaryCtxRetain", byref(context), self._driver.device)
        self._driver.call("cuCtxSetCurrent", context)

    def _load(self, module: Module) -> dict[str, Variable]:
        handle = c_void_p()
        self._driver.call("cuModuleLoadData", byref(handle), module.cubin.image)
        for kernel in module.kernels:
            function = self._functions[kernel.name] = c_void_p()
            self._driver.call("cuModuleGetFunction", byref(function), handle, kernel.name.encode())
        variables = {}
        for symbol in module.cubin.symbols:
            address, size = c_uint64(), c_size_t()
            # The driver does not hand out the compiler's own objects, such as string literals.
            with suppress(GclError):
                if symbol.is_variable:
                    self._driver.call(
                        "cuModuleGetGlobal_v2", byref(address), byref(size), handle, symbol.name.encode()
                    )
                    variables[symbol.name] = Variable(address.value, size.value)
        return variables

    def _allocate(self, size: int) -> int:
        address = c_uint64()
        self._driver.call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        self._zero(address.value, size)
        return address.value

    def _write(self, address: int, data: bytes) -> None:
        self._driver.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def _read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self._driver.call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(size))
        return data.raw

    def _zero(self, address: int, size: int) -> None:
        self._driver.call("cuMemsetD8_v2", c_uint64(address), 0, c_size_t(size))

    def _launch(self, launch: CheckedLaunch) -> None:
        kernel, grid, block, arguments, shared_bytes, cooperative = launch
        function = self._functions[kernel.name]
        if shared_bytes:
            # A kernel must opt in to more than 48 KiB.
            self._driver.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
        pointers = (ctypes.c_char_p * len(arguments))(*arguments)
        call = function, *grid, *block, shared_bytes, None, pointers
        if cooperative:
            self._driver.call("cuLaunchCooperativeKernel", *call)
        else:
            self._driver.call("cuLaunchKernel", *call, None)
        self._driver.call("cuCtxSynchronize")


if __name__ == "__main__":
    try:
        if len(sys.argv) < 2:
            raise InputError("name a driver.", hint=DRIVER_HINT)
        run_driver(Path(sys.argv[1]), CudaDevice(), sys.argv[2:])
    except GclError as error:
        notice(f"error: {error}")
        sys.exit(error.exit_status)
