"""What an encoder predicts of launches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Prediction(NamedTuple):
    """Each array has a row for each launch. Cycles leave out a simulator's fixed launch latency."""

    cycles: NDArray[np.float64]
    deviation: NDArray[np.float32]  # the expected standard deviation of log(predicted / true cycles)
    response: NDArray[np.float32]  # [launches, probes]: log(cycles on a probe design / cycles)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> "Prediction":
        return Prediction(self.cycles[rows], self.deviation[rows], self.response[rows])
