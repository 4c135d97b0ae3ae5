"""A set of signature groups: how well one central launch would stand for it, and how it splits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.plans.table import Floats, Integers
from gcl_sampler.sampling.signatures import Signatures, mean_gap_variances

# Pairwise distances are taken among this many groups at most, which keeps the work linear.
MAX_PROBES = 256
_AXIS_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Stratum:
    signatures: Signatures
    groups: Integers

    @cached_property
    def mass(self) -> float:
        return float(self.signatures.masses[self.groups].sum())

    @cached_property
    def count(self) -> int:
        return int(self.signatures.counts[self.groups].sum())

    @cached_property
    def noise_variance(self) -> float:
        return (
            float(self.signatures.masses[self.groups] @ np.square(self.signatures.noise[self.groups]))
            / self.mass
        )

    @cached_property
    def probes(self) -> tuple[Integers, Floats]:
        """Groups that stand for the stratum, and their shares of its cycles."""
        shares = self.signatures.masses[self.groups] / self.mass
        if len(shares) <= MAX_PROBES:
            return self.groups, shares
        # Evenly through the cycles along the main axis, so that the probes keep the stratum's shape.
        order = np.argsort(self._positions(self.signatures.points), kind="stable")
        marks = (np.arange(MAX_PROBES) + 0.5) / MAX_PROBES
        chosen, hits = np.unique(np.searchsorted(np.cumsum(shares[order]), marks), return_counts=True)
        return self.groups[order[chosen]], hits / MAX_PROBES

    def _mean_gaps(self, groups: Integers) -> Floats:
        """The variance of the gap between each of these groups and a launch drawn by cycles."""
        probes, shares = self.probes
        return mean_gap_variances(self.signatures.points[groups], self.signatures.points[probes], shares)

    @cached_property
    def _probe_gaps(self) -> Floats:
        return self._mean_gaps(self.probes[0])

    def misfits(self, groups: Integers | None = None) -> Floats:
        """The relative variance of the stratum's total if it is estimated from each group (or probe) alone.

        Errors on opposite sides of the sample cancel, so a central one does far better than a random one.
        """
        if len(self.groups) == 1:
            return np.zeros(1 if groups is None else len(groups))
        gaps = self._probe_gaps if groups is None else self._mean_gaps(groups)
        return np.maximum(gaps - self._probe_gaps @ self.probes[1] / 2, 0)

    def _imbalances(self, groups: Integers) -> Floats:
        """The same for the totals that the traces give, whose miss is known exactly."""
        loads = self.signatures.loads
        mean = self.signatures.masses[self.groups] @ loads[self.groups] / self.mass
        imbalances: Floats = np.square(loads[groups] - mean).sum(axis=1)
        return imbalances

    def penalties(self, groups: Integers) -> Floats:
        """How badly each group would stand for the stratum, in cycles and in the other counters."""
        return self.misfits(groups) + self._imbalances(groups)

    @cached_property
    def _probe_penalties(self) -> Floats:
        return self.misfits() + self._imbalances(self.probes[0])

    @cached_property
    def centre(self) -> int:
        return int(self.probes[0][np.argmin(self._probe_penalties)])

    @cached_property
    def penalty(self) -> float:
        return float(self._probe_penalties.min())

    @cached_property
    def sample_cycles(self) -> float:
        return float(self.signatures.masses[self.centre] / self.signatures.counts[self.centre])

    def variance(self, samples: int, misfit: float) -> float:
        """Of the stratum's estimated cycles, relative to their square."""
        return misfit + self.noise_variance * (1 / samples - 1 / self.count)

    def _positions(self, coordinates: NDArray[np.floating]) -> Floats:
        """Along the axis on which the cycles are most spread out."""
        shares = (self.signatures.masses[self.groups] / self.mass).astype(coordinates.dtype)
        centred = coordinates[self.groups]
        centred -= shares @ centred
        axis = centred[np.argmax(shares * np.einsum("ij,ij->i", centred, centred))]
        for _ in range(_AXIS_ITERATIONS):
            axis = axis / max(float(np.abs(axis).max()), 1e-30)
            axis = (shares * (centred @ axis)) @ centred
        return np.asarray(centred @ axis, float)

    def split(self) -> tuple["Stratum", "Stratum"]:
        """Two halves that are each more alike: in signature or, if that does better, in their loads."""
        cuts = [self._cut(self.signatures.points)]
        if self._imbalances(np.array([self.centre]))[0] > self.penalty / 10:
            cuts.append(self._cut(self.signatures.loads))
        return min(cuts, key=lambda halves: sum(half.mass**2 * half.penalty for half in halves))

    def _cut(self, coordinates: NDArray[np.floating]) -> tuple["Stratum", "Stratum"]:
        """The cut across the main axis that leaves the least variance within the halves."""
        positions = self._positions(coordinates)
        order = np.argsort(positions, kind="stable")
        shares = self.signatures.masses[self.groups[order]] / self.mass
        left = np.cumsum(shares)[:-1]
        moment = np.cumsum(shares * (positions[order] - shares @ positions[order]))[:-1]
        cut = 1 + int(np.argmax(moment**2 / np.maximum(left * (1 - left), 1e-18)))
        first, second = sorted(
            (np.sort(self.groups[order[:cut]]), np.sort(self.groups[order[cut:]])), key=np.min
        )
        return Stratum(self.signatures, first), Stratum(self.signatures, second)
