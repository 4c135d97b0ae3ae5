"""What a mix of blocking reasons says about a kernel."""

from collections.abc import Mapping

import numpy as np

from gcl_sampler.plans.table import Floats
from gcl_sampler.simulation.builtin.milestones import Reason

_MEMORY = (Reason.L1, Reason.L2, Reason.DRAM)
_DIAGNOSES = {
    _MEMORY: ("latency-bound", "waiting for data"),
    (Reason.BARRIER,): ("barrier-bound", "waiting at barriers for other warps"),
    (Reason.BUSY_UNIT, Reason.WORK): ("compute-bound", "issuing, or queueing for a busy unit"),
    (Reason.OPERAND,): ("bound by arithmetic latency", "waiting for earlier results"),
    (Reason.BUSY_MEMORY_UNIT,): ("bound by memory throughput", "queueing for the load/store unit"),
    (Reason.SHARED_MEMORY,): ("bound by shared memory", "waiting for its data"),
}
_MAJORITY = 0.5
_HEAVY_TRAFFIC = 1 / 3
# What the Turing preset sustains.
_DRAM_SECTORS_PER_CYCLE = 8
_L2_SECTORS_PER_CYCLE = 24


def memory_load(counters: Mapping[str, Floats], cycles: Floats) -> Floats:
    """Traffic to L2 or to DRAM, whichever is busier, as a share of what a small GPU sustains."""
    dram = np.nan_to_num(counters.get("dram_reads", 0) + counters.get("dram_writes", 0))
    l2 = np.nan_to_num(counters.get("l2_accesses", 0))
    load: Floats = np.maximum(dram / _DRAM_SECTORS_PER_CYCLE, l2 / _L2_SECTORS_PER_CYCLE) / cycles
    return load


def diagnose(time: Mapping[Reason, float], load: float) -> tuple[str, str] | None:
    """The largest group of reasons: its name, and the evidence. `load` is the `memory_load`."""
    total = sum(time.values())
    if not total > 0:
        return None
    shares = {reason: time.get(reason, 0) / total for reason in Reason}
    group = max(_DIAGNOSES, key=lambda group: sum(shares[reason] for reason in group))
    (name, evidence), share = _DIAGNOSES[group], sum(shares[reason] for reason in group)
    if group == _MEMORY:
        # A warp cannot tell a long trip from a long queue, but a queue needs traffic.
        name, traffic = ("memory-bound", "heavy") if load > _HEAVY_TRAFFIC else (name, "light")
        level = max(group, key=shares.__getitem__).label
        evidence += f", mainly from {level}, and memory traffic is {traffic}"
    title = name if share > _MAJORITY else f"mixed, most often {name}"
    return f"{title}.", f"{share:.0%} of the warps' time goes to {evidence}."
