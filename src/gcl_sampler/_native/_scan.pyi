from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Columns = tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array]

LATENCIES: list[int]
SLICE_COUNTS: list[int]
EVEN_SKEW: int

class Damage(Exception): ...

class Shape:
    def __init__(
        self,
        grid: tuple[int, int, int],
        block_warps: int,
        line_info: bool,
        one_sm: bool,
        shared_base: int,
        local_base: int,
        /,
    ) -> None: ...

class _Reader:
    @property
    def line(self) -> int: ...
    def feed(self, data: bytes, start: int, /) -> None: ...
    def finish(self) -> None: ...
    def instructions(
        self, start: int, /
    ) -> list[tuple[int, str, tuple[int, ...], tuple[int, ...], int, int]]: ...

class Collector(_Reader):
    def __init__(self, shape: Shape, lines_before: int, /) -> None: ...
    def take(self) -> list[_Columns]: ...

class Regrouper(_Reader):
    def __init__(
        self,
        shape: Shape,
        lines_before: int,
        keep_clusters: bool,
        spill_descriptor: int,
        budget_bytes: int,
        /,
    ) -> None: ...
    def take(self) -> bytes: ...

class Summariser(_Reader):
    def __init__(self, shape: Shape, lines_before: int, sm_count: int, /) -> None: ...
    @property
    def simulable(self) -> bool: ...
    def counters(self) -> bytes: ...
    def basic_block_vector(self) -> bytes: ...
    def footprint(self) -> bytes: ...
    def opcode_counts(self) -> str: ...
    def warp_digests(self) -> bytes: ...
    def representative(self) -> _Columns: ...

def format_records(
    shape: Shape, instructions: Sequence[tuple[int, str, str, bool, str]], /, *columns: _Array
) -> bytes: ...
