"""What a mix of blocking reasons says about a kernel."""

from collections.abc import Mapping

from gcl_sampler.simulation.builtin.milestones import Reason

_DIAGNOSES = (
    ("waiting for memory", (Reason.L1, Reason.L2, Reason.DRAM), "goes to waiting for data from {}"),
    ("barrier-bound", (Reason.BARRIER,), "goes to waiting at barriers for other warps"),
    ("compute-bound", (Reason.BUSY_UNIT, Reason.WORK), "goes to issuing, or queueing for a busy unit"),
    ("bound by arithmetic latency", (Reason.OPERAND,), "goes to waiting for earlier results"),
    ("bound by memory throughput", (Reason.BUSY_MEMORY_UNIT,), "goes to queueing for the load/store unit"),
    ("waiting for shared memory", (Reason.SHARED_MEMORY,), "goes to waiting for its data"),
)
_MAJORITY = 0.5


def diagnose(warp_cycles: Mapping[Reason, float]) -> tuple[str, str] | None:
    """The largest group of reasons: its name, and the evidence."""
    total = sum(warp_cycles.values())
    if not total > 0:
        return None
    cycles = dict.fromkeys(Reason, 0.0) | dict(warp_cycles)
    name, reasons, evidence = max(_DIAGNOSES, key=lambda entry: sum(cycles[reason] for reason in entry[1]))
    share = sum(cycles[reason] for reason in reasons) / total
    levels = [reason.label for reason in reasons if cycles[reason] >= 0.1 * share * total]
    title = name if share > _MAJORITY else f"mixed, most often {name}"
    return f"{title}.", f"{share:.0%} of the warps' time {evidence.format(' or '.join(levels))}."
