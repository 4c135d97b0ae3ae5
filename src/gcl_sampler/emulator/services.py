"""The functions that a GPU's driver supplies to kernels: printf, assert, malloc and free.

They run on the host, so a trace holds the call but not the instructions that a GPU would execute for it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from gcl_sampler._native._emulator import Fault, FaultKind, Launch
from gcl_sampler.emulator.heap import Heap
from gcl_sampler.emulator.printf import Formatter, Read, read_string
from gcl_sampler.support.errors import InputError

# The functions' addresses lie beyond any code, yet within the 32 bits of an instruction's immediate.
FIRST_ADDRESS = 0xFF00_0000
ADDRESSES = {
    name: FIRST_ADDRESS + 0x100 * number
    for number, name in enumerate(("vprintf", "__assertfail", "malloc", "free"))
}


class ServiceFault(Exception):
    """Stops the kernel. The text continues a sentence that starts with the calling instruction."""

    def __init__(self, kind: FaultKind, cause: str) -> None:
        super().__init__(cause)
        self.kind = kind


class Services:
    def __init__(self, heap: Heap, output: Callable[[bytes], object]) -> None:
        self._heap = heap
        self._output = output
        self._launch: Launch | None = None

    @contextmanager
    def serving(self, launch: Launch) -> Iterator[None]:
        """Refer to the launch only while it runs, as the collector cannot see its reference back here."""
        self._launch = launch
        try:
            yield
        finally:
            self._launch = None

    def call(self, function: int, thread: int, arguments: list[int]) -> int:
        read = partial(self._read, thread)
        if function == ADDRESSES["vprintf"]:
            return self._print(read, *arguments[:2])
        if function == ADDRESSES["__assertfail"]:
            condition, file = (read_string(read, place).decode(errors="replace") for place in arguments[:2])
            line = arguments[2] & 0xFFFF_FFFF
            raise ServiceFault(
                FaultKind.ASSERT, f"reports that `{condition}` at {file}:{line} is false in thread {thread}"
            )
        if function == ADDRESSES["malloc"]:
            with suppress(InputError):
                return self._heap.allocate(arguments[0])
            return 0
        if function == ADDRESSES["free"]:
            return self._free(arguments[0], thread)
        raise ServiceFault(FaultKind.BAD_JUMP, f"calls 0x{function:x}, where there is no function")

    def _read(self, thread: int, address: int, size: int) -> bytes:
        assert self._launch is not None
        try:
            return self._launch.read(thread, address, size)
        except Fault as fault:
            raise ServiceFault(FaultKind.ILLEGAL_ADDRESS, str(fault)) from None

    def _print(self, read: Read, template: int, arguments: int) -> int:
        """Print, and return the number of arguments as CUDA's printf does."""
        if not template:
            return 0xFFFF_FFFF
        formatter = Formatter(read, arguments)
        self._output(formatter.format(read_string(read, template)))
        return formatter.argument_count

    def _free(self, address: int, thread: int) -> int:
        try:
            if address:
                self._heap.free(address)
        except IndexError:
            cause = f"makes thread {thread} free 0x{address:x}, which is not allocated"
            raise ServiceFault(FaultKind.ILLEGAL_ADDRESS, cause) from None
        return 0
