"""Where a sample's process starts from: a stored L2 state, and perhaps a lead-in.

A lead-in is the few launches just before the sample. The built-in model runs them to find their order of
accesses, which footprints only guess. That is worth its time only where the guess is in doubt.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from gcl_sampler.gpu.l2 import Footprint, L2Layout, Traffic
from gcl_sampler.plans import LaunchTable
from gcl_sampler.simulation.priming import NOTABLE_FOOTPRINT
from gcl_sampler.simulation.priming_error import doubtful_cycles
from gcl_sampler.simulation.simulator import Identity
from gcl_sampler.simulation.staging import Source

# A sample gets a lead-in if this share of its cycles is in doubt.
NOTABLE_DOUBT = 0.01
# The model is over ten times as fast as Accel-Sim, so it may run this many times the sample's cycles.
LEAD_IN_CYCLES_FACTOR = 4
MAX_LEAD_IN = 8
# The share of the doubt that a lead-in leaves.
DOUBT_AFTER_LEAD_IN = 0.2


class Start(NamedTuple):
    """`l2` is a file of the state before the lead-in. A large plan's states would not fit in memory."""

    l2: Path
    l2_digest: str
    doubt: Traffic
    writes_back: bool
    lead_in: tuple[int, ...] = ()


@dataclass(frozen=True)
class StartFinder:
    """For one workload on designs with the same L2 and SMs. It writes the states into `directory`."""

    source: Source
    table: LaunchTable
    identity: Identity
    layout: L2Layout
    directory: Path

    def starts(self, costs: Mapping[int, float]) -> dict[int, Start]:
        """For those of these launches that find anything in L2. `costs` are their expected cycles."""
        gpu, starts = self.identity.gpu, {}
        for launch, l2, doubt, writes_back in self.source.l2_states(costs.keys(), gpu, self.layout):
            if len(l2.runs):
                starts[launch] = Start(*self._store(l2), doubt, writes_back)
        lead_ins = {launch: self._lead_in(launch, costs[launch], one.doubt) for launch, one in starts.items()}
        firsts = {lead_in[0] for lead_in in lead_ins.values() if lead_in}
        earlier = {
            first: self._store(l2) for first, l2, *_ in self.source.l2_states(firsts, gpu, self.layout)
        }
        for launch, lead_in in lead_ins.items():
            if lead_in:
                doubt = Traffic(*(round(DOUBT_AFTER_LEAD_IN * sectors) for sectors in starts[launch].doubt))
                starts[launch] = Start(*earlier[lead_in[0]], doubt, starts[launch].writes_back, lead_in)
        return starts

    def _store(self, state: Footprint) -> tuple[Path, str]:
        data = state.runs.tobytes()
        digest = xxhash.xxh3_128_hexdigest(data)
        if not (path := self.directory / f"l2-{digest}").exists():
            path.write_bytes(data)
        return path, digest

    def _lead_in(self, launch: int, cost: float, doubt: Traffic) -> tuple[int, ...]:
        """As many launches as the sample can afford, starting with one that is large enough to matter."""
        identity, table = self.identity, self.table
        # To the built-in model itself, a lead-in would be as dear as any other launches.
        is_possible = identity.needs_primers and identity.machine and self.source.has_every_launch
        if not is_possible or doubtful_cycles(doubt, self.layout) < NOTABLE_DOUBT * cost:
            return ()
        end = int(table.rows(launch))
        backwards = np.arange(end - 1, max(end - MAX_LEAD_IN, 0) - 1, -1)
        affordable = backwards[np.cumsum(table.prediction.cycles[backwards]) <= LEAD_IN_CYCLES_FACTOR * cost]
        traffic = table.traffic[affordable]
        sectors = sum(traffic[name] for name in Traffic._fields)
        notable = affordable[sectors >= NOTABLE_FOOTPRINT * self.layout.line_count]
        return tuple(table.launches[notable.min(initial=end) : end].tolist())
