"""Share a workload's estimate among its kernels.

A cluster may hold launches of several kernels. Each gets the part of the cluster's estimate that its launches
have of the cluster's predicted cycles, so the kernels add up to the workload.
Where every launch is a sample, each kernel gets the results of its own launches.
"""

import numpy as np
from scipy import sparse

from gcl_sampler.plans.plan import Plan
from gcl_sampler.plans.table import Floats, LaunchTable


class KernelShares:
    """Kernels are in the order of the table's `distinct_names`."""

    def __init__(self, plan: Plan, table: LaunchTable) -> None:
        clusters = np.array(plan.clusters)[table.launches - 1]
        if plan.takes_every_launch:
            clusters = np.arange(len(table))  # each launch has its own result, so nothing is shared
        predicted = table.measured if table.profiled else table.prediction.cycles
        totals = np.bincount(clusters, predicted)[clusters]
        shares = predicted / np.where(totals > 0, totals, 1)
        shape = (len(table.distinct_names), clusters.max() + 1)
        self._by_cluster = sparse.csr_array((shares, (table.name_index, clusters)), shape)
        self._clusters = clusters[table.rows(plan.launches)]
        self._weights = np.array([sample.weight for sample in plan.samples])

    def totals(self, values: Floats) -> Floats:
        """Each kernel's total of a counter, from its value for each of the plan's samples."""
        by_cluster = np.bincount(self._clusters, self._weights * values, self._by_cluster.shape[1])
        totals: Floats = self._by_cluster @ by_cluster
        return totals
