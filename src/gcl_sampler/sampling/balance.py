"""The totals that the traces give without a simulation, and that the weighted samples should reproduce.

One weight serves every counter. Matching these totals is what keeps IPC and hit rates as accurate as cycles.
"""

import numpy as np

from gcl_sampler.plans.table import Floats

# What a relative miss in each total costs, beside the same relative error in cycles.
LAUNCHES = 1.0  # a simulator's fixed launch latency is multiplied by the sum of the weights
INSTRUCTIONS = 0.5
ACCESSES = 0.05
HIT_RATES = 0.45


def _shares(values: Floats) -> Floats:
    shares: Floats = values / max(values.sum(), 1)
    return shares


def _rate_shares(misses: Floats, accesses: Floats) -> Floats:
    """What each launch does to the miss rate. They sum to zero."""
    shares: Floats = misses / max(accesses.sum(), 1) - _shares(accesses) * misses.sum() / max(
        accesses.sum(), 1
    )
    return shares


def balance_shares(counts: dict[str, Floats], covered: np.ndarray | None = None) -> Floats:
    """[launches, totals]: each launch's part in each total, times that total's importance."""
    launches = np.ones(len(counts["l1_accesses"])) if covered is None else covered.astype(float)
    counts = {name: values * launches for name, values in counts.items()}
    return np.column_stack(
        [
            LAUNCHES * _shares(launches),
            INSTRUCTIONS * _shares(counts["thread_instructions"]),
            *(ACCESSES * _shares(counts[f"{cache}_accesses"]) for cache in ("l1", "l2")),
            *(
                HIT_RATES * _rate_shares(counts[f"{cache}_misses"], counts[f"{cache}_accesses"])
                for cache in ("l1", "l2")
            ),
        ]
    )
