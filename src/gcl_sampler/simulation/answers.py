"""From what a design's trial found to what the plan's directory keeps: results, their record and the logs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan, Results
from gcl_sampler.plans.directory import Answer
from gcl_sampler.plans.logs import Logs
from gcl_sampler.plans.provenance import OwnSamples, Provenance
from gcl_sampler.plans.question import Question
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.campaign import Trial
from gcl_sampler.simulation.counters import rows_with
from gcl_sampler.simulation.designs import Design
from gcl_sampler.simulation.simulator import Outcome


def answer(
    trial: Trial, design: Design, plan: Plan, counters: Sequence[str], baseline: Question | None
) -> Answer:
    """`plan` is the one that the directory will hold, and `baseline` what a sweep is to be compared with."""
    outcomes, identity = trial.outcomes, design.simulator.identity
    shrunk = {launch: one for launch, one in outcomes.items() if one.shrink_error is not None}
    own = OwnSamples(samples=trial.plan.samples, count_errors=trial.plan.count_errors)
    record = Provenance(
        **dict(design.question(trial.plan)),
        simulator_digest=identity.digest,
        plan_digest=plan.samples_digest,
        own_samples=None if trial.plan.samples == plan.samples else own,
        baseline=baseline,
        approximation=identity.approximation,
        notices=tuple(_notices(trial, design, outcomes, len(shrunk))),
        uncovered=tuple(sample.launch for sample in trial.uncovered),
        uncovered_share=trial.uncovered_share,
        shrink_errors={launch: one.shrink_error or 0 for launch, one in shrunk.items()},
        shrunk_cycles={launch: one.shrunk_cycles or 0 for launch, one in shrunk.items()},
        primer_cycles={launch: one.primer_cycles for launch, one in outcomes.items() if one.primer_cycles},
        cycles={launch: outcome.counters[CYCLES] for launch, outcome in outcomes.items()},
    )
    logs = {launch: Logs(attempt.logs, attempt.failure) for launch, attempt in trial.attempts.items()}
    return Answer(record, Results.from_rows(rows_with(outcomes, counters)) if outcomes else None, logs)


def _notices(trial: Trial, design: Design, outcomes: Mapping[int, Outcome], shrunk: int) -> Iterator[str]:
    yield from design.notices
    yield from dict.fromkeys(text for outcome in outcomes.values() for text in outcome.notices)
    yield from _overlap_notices(trial.table)
    if design.settings.shrink:
        yield _shrink_notice(shrunk, len(outcomes))
    if design.simulator.identity.keeps_l2 and not design.primed:
        yield "the samples were not primed, so they started on a cold L2 and ran slow."
    if trial.uncovered:
        where = f" on the sweep {trial.name}" if trial.name else ""
        yield (
            f"{trial.uncovered_share:.1%} of the workload's predicted cycles is uncovered{where}, "
            "and left out: no launch of its clusters could be simulated."
        )


def _overlap_notices(table: LaunchTable) -> Iterator[str]:
    if table.profiled:
        return
    # Traces hold no events or synchronisation, so any two streams may have run at once.
    streams = sum(
        len(np.unique(table.facts["stream"][table.context_index == context]))
        for context in np.unique(table.context_index)
    )
    if streams > 1:
        yield (
            f"the launches are on {streams:,} streams, which may overlap. They are simulated one at a time, "
            "so the sum of their cycles is not wall time."
        )


def _shrink_notice(shrunk: int, samples: int) -> str:
    left_alone = "left alone, with no loop long enough to cut"
    if not shrunk:
        return f"no sample was shrunk: all were {left_alone}."
    rest = f" The others were {left_alone}." if shrunk < samples else ""
    return f"{shrunk:,} of {samples:,} samples were shrunk and scaled back, which widens the interval.{rest}"
