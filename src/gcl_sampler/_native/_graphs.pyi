import numpy as np
from numpy.typing import NDArray

def build(
    table: NDArray[np.int64],
    warp_offsets: NDArray[np.int64],
    instruction: NDArray[np.uint32],
    mask: NDArray[np.uint32],
    address_offsets: NDArray[np.int64],
    addresses: NDArray[np.uint64],
    positions: int,
    /,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]: ...
def fold(
    features: NDArray[np.int32], sources: NDArray[np.int32], weights: NDArray[np.float64], rounds: int, /
) -> tuple[NDArray[np.int32], list[NDArray[np.int32]], NDArray[np.float64]]: ...
