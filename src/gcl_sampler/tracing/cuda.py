"""The CUDA driver, through ctypes."""

import ctypes

from gcl_sampler.support.errors import GclError, InputError

_NO_DEVICE = 100
_SM_COUNT, _MAJOR, _MINOR = 16, 75, 76


class CudaDriver:
    """The driver of the first visible GPU. Making one creates no context, so it leaves the GPU free."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise InputError("the NVIDIA driver is not installed: libcuda.so.1 cannot be loaded.") from None
        if (result := self._library.cuInit(0)) == _NO_DEVICE:
            raise InputError("the NVIDIA driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
        if result:
            raise InputError(f"the NVIDIA driver does not start: {self._error_name(result)}.")
        self.device = ctypes.c_int()
        self.call("cuDeviceGet", ctypes.byref(self.device), 0)

    @property
    def sm_count(self) -> int:
        return self._attribute(_SM_COUNT)

    @property
    def binary_version(self) -> int:
        return 10 * self._attribute(_MAJOR) + self._attribute(_MINOR)

    def call(self, name: str, *arguments: object) -> None:
        """Plain integers travel as C ints, so addresses and sizes need their ctypes."""
        if result := getattr(self._library, name)(*arguments):
            raise GclError(f"{name} failed with {self._error_name(result)}.")

    def _attribute(self, attribute: int) -> int:
        value = ctypes.c_int()
        self.call("cuDeviceGetAttribute", ctypes.byref(value), attribute, self.device)
        return value.value

    def _error_name(self, result: int) -> str:
        name = ctypes.c_char_p()
        self._library.cuGetErrorName(result, ctypes.byref(name))
        return name.value.decode() if name.value else f"error {result}"
