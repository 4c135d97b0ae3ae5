"""The columns of a results file: the usual counters, and those that the user names."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from gcl_sampler.simulation.simulator import Counters, Outcome
from gcl_sampler.support.errors import InputError


def result_rows(outcomes: Mapping[int, Outcome], named: Sequence[str]) -> dict[int, Counters]:
    """Simulators leave out counters that are still zero, so a named one need only appear for some launch."""
    if error := unknown_counter(reported_counters(outcomes.values()), named):
        raise error
    return rows_with(outcomes, named)


def reported_counters(outcomes: Iterable[Outcome]) -> set[str]:
    return {name for outcome in outcomes for name in (*outcome.counters, *outcome.extras)}


def unknown_counter(reported: Collection[str], named: Sequence[str]) -> InputError | None:
    for name in named:
        if name not in reported:
            nearest = difflib.get_close_matches(name, reported)
            hint = (
                f"The nearest are {', '.join(nearest)}."
                if nearest
                else "Rates and averages cannot be summed."
            )
            return InputError(f"the simulator reported no additive counter named {name}.", hint=hint)
    return None


def rows_with(outcomes: Mapping[int, Outcome], named: Sequence[str]) -> dict[int, Counters]:
    return {
        launch: {
            **outcome.counters,
            **{name: outcome.extras.get(name, 0) for name in named if name not in outcome.counters},
        }
        for launch, outcome in outcomes.items()
    }
