from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

MOST_ACCESSES: int

def check_kernel_pattern(text: str, /) -> None: ...
def compress_xz(text: bytes, /) -> bytes: ...
def rank(variables: Mapping[str, str] | None = None) -> int | None: ...

class Recorder:
    def __init__(self, variables: Mapping[str, str], /) -> None: ...
    def add_instruction(
        self,
        pc: int,
        opcode: str,
        destinations: Sequence[int],
        sources: Sequence[int],
        width: int,
        immediate: int,
        /,
    ) -> int: ...
    def begin(
        self,
        name: str,
        grid: tuple[int, int, int],
        block: tuple[int, int, int],
        shared_bytes: int,
        registers: int,
        binary_version: int,
        stream: int,
        shared_base: int,
        local_base: int,
        /,
    ) -> bool: ...
    def feed(
        self,
        sites: NDArray[np.uint32],
        warp_length: NDArray[np.int64],
        warp_block: NDArray[np.int64],
        warp_index: NDArray[np.int32],
        warp_offsets: NDArray[np.int64],
        instruction: NDArray[np.uint32],
        mask: NDArray[np.uint32],
        address_offsets: NDArray[np.int64],
        addresses: NDArray[np.uint64],
        /,
    ) -> None: ...
    def records_next_launch(self) -> bool: ...
    def leaves_out(self, kernel_name: str, /) -> bool: ...
    def end(self, warp_instructions: int, thread_instructions: int, header_lines: str, /) -> None: ...
    def set_profiling(self, on: bool, /) -> None: ...
    def cancel(self) -> None: ...
    def close(self) -> None: ...
