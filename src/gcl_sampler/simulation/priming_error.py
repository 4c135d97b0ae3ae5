"""How far a primed result may be from the launch's result in the program, as a 95% half-width.

Only errors that may lean one way are counted. The chance variation between a launch's results is as large in
the program as here, and the plan's spreads cover it. `benchmarks/priming.py` checks the constants.
"""

import math
from dataclasses import replace

from gcl_sampler.gpu.l2 import LINE_BYTES, SECTOR_BYTES, L2Layout, Traffic
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.simulator import Identity, Outcome

# The true order of earlier accesses is seldom as far from the likely one as the listed one is.
DOUBT_SHARE = 0.8
# What DRAM delivers when reads and writes mix, for each channel.
CHANNEL_SECTORS_PER_CYCLE = 0.4
# Priming does not restore the pointers of the network's arbiters, nor those of Accel-Sim's SMs.
NETWORK_CYCLES = 1
SM_CYCLES = 3
# Nor does it restore DRAM's open rows, or the write-backs that an earlier launch left on their way.
BUSY_DRAM_CYCLES = 50
# The order of dirty lines decides how many write-backs share a row. This is relative to their cost.
WRITE_BACK_ERROR = 0.03


def doubtful_cycles(doubt: Traffic, layout: L2Layout) -> float:
    """The margin that a `StartState.doubt` puts on the cycles."""
    return DOUBT_SHARE * (doubt.read_misses + doubt.write_backs) * _sector_cycles(layout)


def _sector_cycles(layout: L2Layout) -> float:
    return 1 / (CHANNEL_SECTORS_PER_CYCLE * layout.channels)


def with_priming_margins(outcome: Outcome, doubt: Traffic, identity: Identity) -> Outcome:
    """The outcome, with these margins added in quadrature to those that it has."""
    layout, counters = identity.l2_layout, outcome.counters
    assert layout is not None, "only a simulator that keeps its L2 is primed"
    sector_cycles = _sector_cycles(layout)
    reads, writes = counters.get("dram_reads", 0), counters.get("dram_writes", 0)
    busy_share = min(1, (reads + writes) * sector_cycles / max(counters[CYCLES], 1))
    # After one L2's worth, a launch writes back lines whose order the simulator has decided.
    inherited_writes = min(writes, layout.line_count * LINE_BYTES // SECTOR_BYTES)
    own = {
        CYCLES: math.hypot(
            NETWORK_CYCLES,
            SM_CYCLES * identity.needs_primers,
            BUSY_DRAM_CYCLES * busy_share,
            WRITE_BACK_ERROR * inherited_writes * sector_cycles * busy_share,
            doubtful_cycles(doubt, layout),
        ),
        "l2_misses": DOUBT_SHARE * (doubt.read_misses + doubt.write_misses),
        "dram_reads": DOUBT_SHARE * doubt.read_misses,
        "dram_writes": DOUBT_SHARE * doubt.write_backs,
    }
    margins = {
        name: round(math.hypot(margin, outcome.margins.get(name, 0)), 1)
        for name, margin in own.items()
        if margin and name in counters
    }
    return replace(outcome, margins={**outcome.margins, **margins})
