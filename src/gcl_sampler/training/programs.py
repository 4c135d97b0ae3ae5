"""What training learns from: programs, each with its graphs and its cycles on some designs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu.parameters import Parameters
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.support.errors import InputError

# Two programs can have a few small launches in common, such as those that clear a buffer.
_MOST_SHARED_LAUNCHES = 0.5


class DesignCycles(NamedTuple):
    """A program's cycles on one design. `cycles[n - 1]` is launch n's, or NaN where that is not known."""

    design: Parameters
    cycles: NDArray[np.float64]
    measured: bool = False  # by the user's simulator or on hardware, and not by the built-in teacher
    relative: bool = False  # in an unknown unit, so that only ratios between the launches count


@dataclass(frozen=True, eq=False)
class TrainingProgram:
    """Without labels, a program adds to the vocabulary and to the contrastive loss only."""

    dataset: Dataset
    labels: Sequence[DesignCycles] = ()
    generated: bool = False

    @property
    def measured(self) -> bool:
        return any(label.measured for label in self.labels)


def require_unseen(training: Sequence[Dataset], held_out: Sequence[Dataset]) -> None:
    """Refuse to train on traces that are also held out, whatever their names and however they are stored."""
    owners = {digest: data.workload for data in training for digest in _digests(data)}
    whole = {data.traces_digest: data.workload for data in training}
    for data in held_out:
        digests = _digests(data)
        shared = [owners[digest] for digest in digests if digest in owners]
        if data.traces_digest in whole or len(shared) > _MOST_SHARED_LAUNCHES * len(digests):
            twin = whole.get(data.traces_digest) or shared[0]
            raise InputError(
                f"the training workload {twin} has the traces of {data.workload}, which is held out.",
                hint="Keep each program in one split.",
            )


def _digests(dataset: Dataset) -> list[bytes]:
    return [digest.tobytes() for digest in dataset.counts.facts["digest"]] if dataset.counts else []
