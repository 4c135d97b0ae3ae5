"""How a second pass differed from the first, beyond the names and shapes that the tracer checks."""

from collections.abc import Iterator

from gcl_sampler.traces.status import Status
from gcl_sampler.tracing.schedule import RankSchedule

# Races and spin-waits move a launch's count a little from run to run. Other input moves it a lot.
NOTABLE_CHANGE = 0.01
UNACCEPTABLE_CHANGE = 0.10


def missing_samples(first: RankSchedule, second: Status) -> list[int]:
    return [step.number for step in first.samples if step.number not in second.samples]


def count_differences(first: RankSchedule, second: Status) -> Iterator[str]:
    """Describe each context that made another number of launches than in the first pass."""
    least = {step.context: step.kernel_id for step in sorted(first.steps)}
    for context in sorted(second.launches.keys() | first.launches.keys() | least.keys()):
        place = f" in context {context}" if context else ""
        made = second.launches.get(context, 0)
        if first.launches and made != first.launches.get(context, 0):
            yield f"it made {made:,} launches{place}, and the first made {first.launches.get(context, 0):,}"
        elif made < least.get(context, 0):
            yield f"it made {made:,} launches{place}, and the first made at least {least[context]:,}"


def changed_samples(first: RankSchedule, second: Status, beyond: float) -> Iterator[str]:
    """Describe each sample whose instruction count changed by more than the share `beyond`."""
    for step in first.samples:
        now = second.samples.get(step.number, step.warp_instructions)
        if abs(now - step.warp_instructions) > beyond * step.warp_instructions:
            yield f"sample {step.number} ran {now:,} warp instructions instead of {step.warp_instructions:,}"
