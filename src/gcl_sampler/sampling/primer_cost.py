"""What it costs, beyond its own cycles, to simulate a launch alone.

A simulator's L2 is filled in no cycles, but only stores can make lines dirty. So the cost is that of a kernel
which stores the sectors that the launch will write back.
"""

import numpy as np

from gcl_sampler.plans.table import Floats, LaunchTable

# The kernel never takes more than this share of its sample's cycles.
MAX_PRIMER_SHARE = 0.15
STORE_TRIP_CYCLES = 250
STORED_SECTORS_PER_CYCLE = 20


def primer_cycles(table: LaunchTable, cycles: Floats) -> Floats:
    """The cycles expected of each launch's primer, given the `cycles` predicted for the launches."""
    if table.profiled:
        return np.zeros_like(cycles)
    write_backs = table.traffic["write_backs"]
    storing = np.where(write_backs > 0, STORE_TRIP_CYCLES + write_backs / STORED_SECTORS_PER_CYCLE, 0)
    return np.minimum(storing, MAX_PRIMER_SHARE * cycles)
