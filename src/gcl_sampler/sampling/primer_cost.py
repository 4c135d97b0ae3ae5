"""What it costs, beyond its own cycles, to simulate a launch alone.

Accel-Sim's L2 is filled in no cycles, but only stores can make lines dirty. So the cost is that of a kernel
which stores the sectors that the launch will write back.
"""

import numpy as np

from gcl_sampler.gpu.l2 import SECTOR_BYTES
from gcl_sampler.plans.table import Floats, LaunchTable

# The kernel never takes more than this share of its sample's cycles.
MAX_PRIMER_SHARE = 0.15
# What it takes with no accesses at all, and for the last one's trip to L2.
IDLE_PRIMER_CYCLES = 30
PRIMER_TRIP_CYCLES = 300
_STORED_SECTORS_PER_CYCLE = 20


def primer_cycles(table: LaunchTable, cycles: Floats) -> Floats:
    """The cycles expected of each launch's primer, given the `cycles` predicted for the launches."""
    if table.profiled:
        return np.zeros_like(cycles)
    # Beyond one L2's worth, a launch writes back its own lines.
    stored = np.minimum(table.traffic["write_backs"], table.gpu.l2_bytes // SECTOR_BYTES)
    storing = PRIMER_TRIP_CYCLES + stored / _STORED_SECTORS_PER_CYCLE
    return np.minimum(np.where(stored > 0, storing, IDLE_PRIMER_CYCLES), MAX_PRIMER_SHARE * cycles)
