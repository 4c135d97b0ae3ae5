"""Write what a campaign found: for each simulated GPU its results, their record and the logs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.simulation.campaign import Campaign
from gcl_sampler.simulation.counters import result_rows
from gcl_sampler.simulation.provenance import Provenance, keep_logs, logs_directory, results_path
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.simulation.simulator import Outcome


def write_logs(campaign: Campaign, directory: Path) -> None:
    for name in campaign.runner.simulators:
        attempts = {launch: attempt for (own, launch), attempt in campaign.attempts.items() if own == name}
        failures = {launch: attempt.failure for launch, attempt in attempts.items() if attempt.failure}
        logs = {launch: attempt.logs for launch, attempt in attempts.items()}
        keep_logs(logs_directory(directory, name), logs, failures)


def write_results(campaign: Campaign, settings: SimulationSettings, directory: Path) -> dict[str, Provenance]:
    records = {}
    for name in campaign.runner.simulators:
        outcomes, path = campaign.outcomes(name), results_path(directory, name)
        rows = result_rows(outcomes, settings.counters)
        records[name] = _provenance(campaign, name, outcomes, settings)
        # The record comes first: beside results that it does not describe it is ignored, whereas results
        # without their record would lose their caveats.
        records[name].save(path)
        Results.from_rows(rows).save(path)
    return records


def _provenance(
    campaign: Campaign, name: str, outcomes: Mapping[int, Outcome], settings: SimulationSettings
) -> Provenance:
    identity = campaign.runner.simulators[name].identity
    notices = [
        *dict.fromkeys(text for outcome in outcomes.values() for text in outcome.notices),
        *_overlap_notices(campaign.table),
    ]
    shrunk = {launch: one for launch, one in outcomes.items() if one.shrink_error is not None}
    if settings.shrink:
        notices.append(_shrink_notice(len(shrunk), len(outcomes)))
    if identity.keeps_l2 and not settings.prime:
        notices.append("the samples were not primed, so they started on a cold L2 and ran slow.")
    if campaign.uncovered:
        notices.append(
            f"{campaign.uncovered_share:.1%} of the workload's predicted cycles is uncovered, and left out: "
            "no launch of its clusters could be simulated."
        )
    return Provenance(
        simulator=identity.name,
        simulator_digest=identity.digest,
        gpu=identity.gpu,
        configs=tuple(map(str, identity.configs)),
        launch_latency=identity.launch_latency,
        clock_mhz=identity.clock_mhz,
        primed=settings.prime and identity.keeps_l2,
        approximation=identity.approximation,
        notices=tuple(notices),
        uncovered=tuple(sample.launch for sample in campaign.uncovered),
        uncovered_share=campaign.uncovered_share,
        shrink_errors={launch: one.shrink_error or 0 for launch, one in shrunk.items()},
        shrunk_cycles={launch: one.shrunk_cycles or 0 for launch, one in shrunk.items()},
        traces_digest=campaign.plan.traces_digest,
        cycles={launch: outcome.counters[CYCLES] for launch, outcome in outcomes.items()},
    )


def _overlap_notices(table: LaunchTable) -> Iterator[str]:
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
