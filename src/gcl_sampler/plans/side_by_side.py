"""What must be said, or refused, when results are set side by side.

People compare results to see the effect of other traces or of another GPU. Any further difference also moves
the ratio, so it gets a warning.
"""

from typing import NamedTuple

from gcl_sampler.plans.provenance import Provenance
from gcl_sampler.plans.question import Aspect, differences, listed

_UNDER_STUDY = {Aspect.TRACES, Aspect.GPU, Aspect.CLOCK}


class Labelled(NamedTuple):
    label: str
    record: Provenance | None


def why_outdated(sweep: Provenance, baseline: Provenance) -> str | None:
    """Why a sweep must not be divided by the baseline beside it. None if they were run for each other."""
    if sweep.baseline is not None:
        changes = [one for one in differences(sweep.baseline, baseline) if one.aspect != Aspect.SAMPLES]
    elif baseline.plan_digest is not None:
        return "was simulated by an earlier release, against another baseline."
    else:
        # The first release kept no baseline with a sweep, but gave both the same of these.
        shared = {Aspect.TRACES, Aspect.SIMULATOR, Aspect.LAUNCH_LATENCY, Aspect.PRIMING}
        changes = [one for one in differences(sweep, baseline) if one.aspect in shared]
    return f"was simulated against a baseline with another {listed(changes)}." if changes else None


def state_differences(results: Labelled, reference: Labelled, *, is_sweep: bool = False) -> list[str]:
    """Sentences on how `results` differs from `reference`. `is_sweep` says that it is its baseline."""
    (label, record), (other_label, other) = results, reference
    if record is None or other is None:
        unknown = label if record is None else other_label
        return [f"Warning: {unknown} has no record of its simulator and GPU, so it may not be comparable."]
    found = differences(record, other)
    sentences = []
    if asked := [one for one in found if one.aspect in _UNDER_STUDY]:
        sentences.append(f"{label} differs from {other_label} in its {listed(asked)}.")
    if unasked := [one for one in found if one.aspect not in {*_UNDER_STUDY, Aspect.SAMPLES}]:
        sentences.append(
            f"Warning: {label} differs from {other_label} in its {listed(unasked)}, which moves their ratio."
        )
    if any(one.aspect == Aspect.SAMPLES for one in found):
        sentences.append(
            f"Warning: {label} and {other_label} rest on different samples, "
            "so their ratio has the sampling error of both."
        )
    if is_sweep and record.baseline is None:
        sentences.append(f"Warning: {label} has no record of the baseline that it was simulated against.")
    return sentences


def clock_factor(record: Provenance | None, reference: Provenance | None) -> float | None:
    """What turns a ratio of cycles into a ratio of time, if both clocks are known."""
    if record and reference and record.clock_mhz and reference.clock_mhz:
        return reference.clock_mhz / record.clock_mhz
    return None
