"""Turn a design's run into what the plan's directory keeps: results, their record and the logs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gcl_sampler.plans import LaunchTable, Plan, Results
from gcl_sampler.plans.directory import Answer
from gcl_sampler.plans.logs import Logs
from gcl_sampler.plans.provenance import OwnSamples, Provenance
from gcl_sampler.plans.question import Question
from gcl_sampler.plans.ratios import ratios_named
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.counters import margins_with, rows_with
from gcl_sampler.simulation.design_run import DesignRun
from gcl_sampler.simulation.simulator import Outcome


def answer(run: DesignRun, plan: Plan, counters: Sequence[str], baseline: Question | None) -> Answer:
    """`plan` is the one that the directory will hold, and `baseline` what a sweep is to be compared with."""
    outcomes, identity = run.outcomes, run.design.simulator.identity
    shrunk = {launch: one.shrunk_cycles for launch, one in outcomes.items() if one.shrunk_cycles is not None}
    own = OwnSamples(samples=run.plan.samples, count_errors=run.plan.count_errors)
    others = (one.outcome for launch, one in run.attempts.items() if launch not in outcomes)
    record = Provenance(
        **dict(question_of(run)),
        simulator_digest=identity.digest,
        plan_digest=plan.samples_digest,
        own_samples=None if run.plan.samples == plan.samples else own,
        baseline=baseline,
        approximation=identity.approximation,
        notices=tuple(_notices(run, outcomes)),
        uncovered=tuple(sample.launch for sample in run.uncovered),
        uncovered_share=run.uncovered_share,
        margins={launch: margins_with(one, counters) for launch, one in outcomes.items() if one.margins},
        shrunk_cycles=shrunk,
        primer_cycles={launch: one.primer_cycles for launch, one in outcomes.items() if one.primer_cycles},
        unused_cycles=sum(outcome.simulated_cycles for outcome in others if outcome),
        cpu_seconds={launch: outcome.cpu_seconds for launch, outcome in outcomes.items()},
        ratios=ratios_named(run.design.settings.counters),
        cycles={launch: outcome.counters[CYCLES] for launch, outcome in outcomes.items()},
    )
    logs = {
        launch: Logs(attempt.logs, attempt.failure)
        for launch, attempt in run.attempts.items()
        if attempt.failure or attempt.logs.is_dir()
    }
    return Answer(record, Results.from_rows(rows_with(outcomes, counters)) if outcomes else None, logs)


def question_of(run: DesignRun) -> Question:
    """What was really simulated: a run may have gone in order, or shortened samples, unasked."""
    question = run.design.question(run.plan)
    if run.in_order:
        return question.model_copy(update={"full": True, "primed": run.design.simulator.identity.keeps_l2})
    shrunk = any(outcome.shrunk_cycles is not None for outcome in run.outcomes.values())
    return question.model_copy(update={"shrink": question.shrink or shrunk})


def _notices(run: DesignRun, outcomes: Mapping[int, Outcome]) -> Iterator[str]:
    design = run.design
    yield from design.notices
    yield from dict.fromkeys(text for outcome in outcomes.values() for text in outcome.notices)
    yield from _overlap_notices(run.table)
    if run.in_order:
        yield from _in_order_notices(run)
    if design.shortener is not None:
        yield from design.shortener.notices(run.plan, outcomes, asked=bool(design.settings.shrink))
    if design.simulator.identity.keeps_l2 and not design.primed and not run.in_order:
        yield "the samples were not primed, so they started on a cold L2 and ran slow."
    if run.uncovered:
        cause = "a launch failed" if run.in_order else "no launch of its clusters could be simulated"
        yield (
            f"{run.uncovered_share:.1%} of the workload's predicted cycles is uncovered{run.place}, "
            f"and left out: {cause}."
        )


def _in_order_notices(run: DesignRun) -> Iterator[str]:
    if not run.design.settings.full:
        yield "every launch was simulated in order, because the samples would have cost about as much."
    if repaired := np.count_nonzero(~run.table.facts["simulable"]):
        yield (
            f"{repaired:,} of {len(run.table):,} traces were repaired for the simulator, which cannot read "
            "them as they are: records were grouped by warp, or EXIT masks and barrier ids were corrected. "
            "The stored traces are unchanged."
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
