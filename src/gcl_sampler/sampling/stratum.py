"""A set of signature groups: how well one central launch would stand for it, and how it splits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gcl_sampler.sampling.signatures import Signatures, gap_variance
from gcl_sampler.sampling.table import Floats, Integers

# Pairwise distances are taken among this many groups at most, which keeps the work linear.
MAX_PROBES = 256
_AXIS_ITERATIONS = 6


def _squared_distances(these: Floats, those: Floats) -> Floats:
    distances: Floats = (
        np.square(these).sum(axis=1)[:, None] + np.square(those).sum(axis=1) - 2 * these @ those.T
    )
    return distances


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
        order = np.argsort(self._positions(), kind="stable")
        marks = (np.arange(MAX_PROBES) + 0.5) / MAX_PROBES
        chosen, hits = np.unique(np.searchsorted(np.cumsum(shares[order]), marks), return_counts=True)
        return self.groups[order[chosen]], hits / MAX_PROBES

    def _mean_gaps(self, groups: Integers) -> Floats:
        """The variance of the gap between each of these groups and a launch drawn by cycles."""
        probes, shares = self.probes
        points = self.signatures.points
        origin = points[probes[0]].astype(float)
        return gap_variance(_squared_distances(points[groups] - origin, points[probes] - origin)) @ shares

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

    @cached_property
    def centre(self) -> int:
        return int(self.probes[0][np.argmin(self.misfits())])

    @cached_property
    def misfit(self) -> float:
        return float(self.misfits().min())

    @cached_property
    def sample_cycles(self) -> float:
        return float(self.signatures.masses[self.centre] / self.signatures.counts[self.centre])

    def variance(self, samples: int, misfit: float | None = None) -> float:
        """Of the stratum's estimated cycles, relative to their square."""
        if samples >= self.count:
            return 0.0
        return (self.misfit if misfit is None else misfit) + self.noise_variance * (
            1 / samples - 1 / self.count
        )

    def _positions(self) -> Floats:
        """Along the axis on which the cycles are most spread out."""
        shares = (self.signatures.masses[self.groups] / self.mass).astype(np.float32)
        centred = self.signatures.points[self.groups]
        centred -= shares @ centred
        axis = centred[np.argmax(shares * np.einsum("ij,ij->i", centred, centred))]
        for _ in range(_AXIS_ITERATIONS):
            axis = axis / max(float(np.abs(axis).max()), 1e-30)
            axis = (shares * (centred @ axis)) @ centred
        return np.asarray(centred @ axis, float)

    def split(self) -> tuple["Stratum", "Stratum"]:
        """The cut across the main axis that leaves the least variance within the halves."""
        positions = self._positions()
        order = np.argsort(positions, kind="stable")
        shares = self.signatures.masses[self.groups[order]] / self.mass
        left = np.cumsum(shares)[:-1]
        moment = np.cumsum(shares * (positions[order] - shares @ positions[order]))[:-1]
        cut = 1 + int(np.argmax(moment**2 / np.maximum(left * (1 - left), 1e-18)))
        first, second = sorted(
            (np.sort(self.groups[order[:cut]]), np.sort(self.groups[order[cut:]])), key=np.min
        )
        return Stratum(self.signatures, first), Stratum(self.signatures, second)
