"""The columns of a results file: the usual counters, and those that the user names."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from gcl_sampler.simulation.simulator import Counters, Outcome
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import column_key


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


def margins_with(outcome: Outcome, named: Sequence[str]) -> dict[str, float]:
    """The outcome's margins, and one for each further counter if the launch was shortened.

    What such a counter follows is unknown, so it is taken to be as uncertain as the worst of the usual ones.
    """
    margins = dict(outcome.margins)
    if outcome.shrunk_cycles is not None:
        relative = (
            margin / max(outcome.counters.get(name, 0), margin) for name, margin in margins.items() if margin
        )
        worst = max(relative, default=0)
        further = (name for name in named if name not in outcome.counters)
        margins |= {column_key(name): worst * abs(outcome.extras.get(name, 0)) for name in further}
    return margins


def rows_with(outcomes: Mapping[int, Outcome], named: Sequence[str]) -> dict[int, Counters]:
    return {
        launch: {
            **outcome.counters,
            **{name: outcome.extras.get(name, 0) for name in named if name not in outcome.counters},
        }
        for launch, outcome in outcomes.items()
    }
