"""The subject of a report: one plan with its results and truth, and the figures derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gcl_sampler.plans.estimates import Estimate
from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.results import CYCLES, Results
from gcl_sampler.plans.table import Floats, Integers, LaunchTable
from gcl_sampler.profiles.labels import distinct_labels
from gcl_sampler.profiles.names import short_name
from gcl_sampler.support.errors import InputError

MAX_CLUSTERS = 1500  # the smaller ones share one row
_BALANCING_METHOD = "gcl"


@dataclass(frozen=True)
class SampleRun:
    """The samples' results on one configuration."""

    label: str
    plan: Plan  # with the samples that have results here
    results: Results
    metrics: Mapping[str, Estimate]  # of the whole workload
    simulated: float  # the cycles that were simulated
    counts_primers: bool = False
    unit: str = CYCLES  # what the column of cycles holds, since a profile may give only times
    provenance: Provenance | None = None
    notes: Sequence[str] = ()

    @property
    def clock_mhz(self) -> float | None:
        return self.provenance.clock_mhz if self.provenance else None


@dataclass(frozen=True)
class Subject:
    """A plan with all that is known about it.

    Arrays with a value for each launch follow the table's rows. A cluster's *place* is its rank by cost, from
    0. Clusters beyond `MAX_CLUSTERS` share the last place.
    """

    plan: Plan
    table: LaunchTable
    runs: Sequence[SampleRun] = ()  # the first is the baseline
    truth: Results | None = None
    ranked_as: "Subject | None" = None  # another subject, whose order of clusters this one keeps

    def with_run(self, run: SampleRun) -> "Subject":
        """Add a run. The first decides which samples count, and later ones must cover the same clusters."""
        plan = self.plan if self.runs else run.plan
        if {sample.cluster for sample in run.plan.samples} != {sample.cluster for sample in plan.samples}:
            cause = f"samples failed, so that it covers other clusters than {self.runs[0].label}."
            raise InputError(cause, run.results.source)
        if self.runs and run.unit != self.unit:
            cause = f"measures {run.unit}, but {self.runs[0].label} measures {self.unit}."
            raise InputError(cause, run.results.source)
        return replace(self, plan=plan, runs=[*self.runs, run])

    def on_samples_of(self, run: SampleRun) -> "Subject":
        """This subject with a sweep's samples, which differ if some failed. Clusters keep their places."""
        return self if run.plan.samples == self.plan.samples else replace(self, plan=run.plan, ranked_as=self)

    @property
    def unit(self) -> str:
        return self.runs[0].unit if self.runs else CYCLES

    @property
    def cost_name(self) -> str:
        return "cycles" if self.unit == CYCLES else "time (ns)"

    @cached_property
    def kernel_labels(self) -> list[str]:
        """A short name for each of the table's distinct names. No two are equal."""
        names = self.table.distinct_names
        return distinct_labels(list(map(short_name, names)), names)

    @cached_property
    def clusters(self) -> Integers:
        return np.array(self.plan.clusters, np.int64)[self.table.launches - 1]

    @cached_property
    def sample_rows(self) -> Integers:
        return self.table.rows(self.plan.launches)

    @cached_property
    def weights(self) -> Floats:
        return np.array([sample.weight for sample in self.plan.samples])

    @cached_property
    def instructions(self) -> Floats | None:
        return None if self.table.profiled else self.table.facts["warp_instructions"].astype(np.float64)

    @cached_property
    def predicted_cycles(self) -> Floats:
        """Each launch's predicted cycles or, in a plan from a profile, its measured size."""
        return self.table.measured if self.table.profiled else self.table.prediction.cycles

    @cached_property
    def true_cycles(self) -> Floats | None:
        return self.truth.take(self.table.launches)[CYCLES] if self.truth else None

    @cached_property
    def estimated_cycles(self) -> Floats | None:
        return np.nan_to_num(self.per_launch(self.sampled(self.runs[0])[CYCLES])) if self.runs else None

    @cached_property
    def cost(self) -> Floats:
        """Each launch's cycles, from the best source there is."""
        if self.ranked_as:
            return self.ranked_as.cost
        known = (self.true_cycles, self.estimated_cycles)
        return next((cycles for cycles in known if cycles is not None), self.predicted_cycles)

    @cached_property
    def ranked_clusters(self) -> Integers:
        present = np.unique(self.clusters)
        ranked: Integers = present[np.argsort(-np.bincount(self.clusters, self.cost)[present], kind="stable")]
        return ranked

    @cached_property
    def places(self) -> Integers:
        ranks = np.zeros(self.plan.cluster_count, np.int64)
        ranks[self.ranked_clusters] = np.arange(len(self.ranked_clusters))
        return np.minimum(ranks, MAX_CLUSTERS)[self.clusters]

    @cached_property
    def place_count(self) -> int:
        return int(self.places.max()) + 1

    def sampled(self, run: SampleRun) -> dict[str, Floats]:
        """Each counter's value for each sample."""
        return run.results.take(self.plan.launches)

    def busy_cycles(self, run: SampleRun) -> Floats:
        """Each sample's cycles without the simulator's fixed launch latency, and at least 1."""
        latency = run.provenance.launch_latency if run.provenance else None
        return np.maximum(self.sampled(run)[CYCLES] - (latency or 0), 1)

    def by_place(self, sample_values: Floats) -> Floats:
        """Each place's estimate from its own samples."""
        sums = np.bincount(self.places[self.sample_rows], self._own_weights * sample_values, self.place_count)
        return np.asarray(sums, np.float64)

    def per_launch(self, sample_values: Floats) -> Floats:
        """Share the workload's estimate out among the launches: by cluster, then by predicted cycles.

        The launches of a cluster without samples get NaN.
        """
        if self.plan.takes_every_launch:
            own: Floats = (self.weights * sample_values)[np.argsort(self.sample_rows)]
            return own
        estimates = self._by_cluster(self._own_weights * sample_values)
        estimates *= self.weights @ sample_values / (estimates.sum() or 1)
        estimates[self._by_cluster(np.ones(len(sample_values))) == 0] = np.nan
        predicted = np.bincount(self.clusters, self.predicted_cycles)
        return estimates[self.clusters] * self.predicted_cycles / predicted[self.clusters]

    def count_per_launch(self, sample_values: Floats, predicted: Floats) -> Floats:
        """Share a counter's estimate out like `per_launch`, but in proportion to its own `predicted` counts.

        Launches with similar cycles may differ much in a counter.
        """
        if self.plan.takes_every_launch:
            return self.per_launch(sample_values)
        found, expected = self.weights * sample_values, self.weights * predicted[self.sample_rows]
        if not expected.sum():
            return self.per_launch(sample_values)
        ours = self._by_cluster(expected)
        rates = np.full(len(ours), found.sum() / expected.sum())
        np.divide(self._by_cluster(found), ours, out=rates, where=ours > 0)
        counts: Floats = rates[self.clusters] * predicted
        counts[np.isnan(self.per_launch(sample_values))] = np.nan
        counts *= found.sum() / (np.nansum(counts) or 1)
        return counts

    def _by_cluster(self, sample_values: Floats) -> Floats:
        sums = np.bincount(self.clusters[self.sample_rows], sample_values, self.plan.cluster_count)
        return np.asarray(sums, np.float64)

    @cached_property
    def _own_weights(self) -> Floats:
        """The weights under which each cluster's samples stand for that cluster alone.

        `gcl` moves weight between clusters to suit the workload's totals, and this undoes that.
        """
        if self.plan.method != _BALANCING_METHOD:
            return self.weights
        clusters = self.clusters[self.sample_rows]
        covered = self._by_cluster(self.weights * self.predicted_cycles[self.sample_rows])[clusters]
        wanted = np.bincount(self.clusters, self.predicted_cycles)[clusters]
        return self.weights * wanted / np.where(covered > 0, covered, 1)
