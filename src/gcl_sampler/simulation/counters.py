"""The columns of a results file: the usual counters, and those that the user names."""

import difflib
from collections.abc import Mapping, Sequence

from gcl_sampler.simulation.simulator import Counters, Outcome
from gcl_sampler.support.errors import InputError


def result_rows(outcomes: Mapping[int, Outcome], named: Sequence[str]) -> dict[int, Counters]:
    """Simulators leave out counters that are still zero, so a named one need only appear for some launch."""
    known = {name for outcome in outcomes.values() for name in (*outcome.counters, *outcome.extras)}
    for name in named:
        if name not in known:
            nearest = difflib.get_close_matches(name, known)
            hint = (
                f"The nearest are {', '.join(nearest)}."
                if nearest
                else "Rates and averages cannot be summed."
            )
            raise InputError(f"the simulator reported no additive counter named {name}.", hint=hint)
    return {
        launch: {
            **outcome.counters,
            **{name: outcome.extras.get(name, 0) for name in named if name not in outcome.counters},
        }
        for launch, outcome in outcomes.items()
    }
