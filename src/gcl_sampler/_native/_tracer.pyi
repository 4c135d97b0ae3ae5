from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

XZ_PRESET: int
MOST_ACCESSES: int

def rank() -> int | None: ...

class Recorder:
    def __init__(self, variables: Mapping[str, str], compress: Callable[[bytes], bytes], /) -> None: ...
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
        extra_header: str,
        /,
    ) -> bool: ...
    def feed(
        self,
        sites: Sequence[int],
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
    def end(self, warp_instructions: int, thread_instructions: int, /) -> None: ...
    def close(self) -> None: ...
