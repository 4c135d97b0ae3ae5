"""Read the report that one HyFiSS process writes: `Key = value`, or `Key[]: ` and a value for each SM."""

import math
import re
from pathlib import Path

from gcl_sampler.simulation.simulator import Outcome
from gcl_sampler.support.errors import SimulationError

_LINE = re.compile(r"^(\w+)(?: =|\[\]:) (.*)$", re.MULTILINE)
_STALL = re.compile(r"(?!No_)(\w+)_Stall")
_ADDITIVE = re.compile(r"^num_|_Stall$|_(requests|transactions|clks_sum|Instns_num)$")


def read_report(path: Path) -> Outcome:
    """Cache counters cover all SMs; cycles, occupancy and stalls are the one timed SM's."""
    values = {key: _numbers(text) for key, text in _LINE.findall(path.read_text(errors="replace"))}
    cycles = max(values.get("GPU_active_cycles", []), default=0)
    if cycles <= 0:
        raise SimulationError("HyFiSS reported no cycles")
    counters = {"cycles": cycles, "occupancy": max(values.get("Achieved_occupancy", []), default=0)}
    for level, cache in (("l1", "Unified_L1_cache"), ("l2", "L2_cache")):
        requests, hit_rates = values.get(f"{cache}_requests", []), values.get(f"{cache}_hit_rate", [])
        counters[f"{level}_accesses"] = sum(requests)
        counters[f"{level}_misses"] = round(
            sum(count * (1 - rate) for count, rate in zip(requests, hit_rates, strict=False))
        )
    for key, counts in values.items():
        if stall := _STALL.fullmatch(key):
            counters[f"stall_{stall[1].lower()}"] = sum(counts)
    extras = {
        key: sum(counts) for key, counts in values.items() if _ADDITIVE.search(key) and "_per_" not in key
    }
    return Outcome(counters, extras)


def _numbers(text: str) -> list[float]:
    """Ratios of nothing are printed as nan, and count as 0."""
    try:
        return [value if math.isfinite(value := float(word)) else 0.0 for word in text.split()]
    except ValueError:
        return []
