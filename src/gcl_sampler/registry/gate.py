r"""Decide whether a new encoder replaces the champion, from their scores on the same validation programs.

With prediction errors $c_p$ for the candidate and $h_p$ for the champion on program $p$, the gain is

    $g = 1 - \exp(\mathrm{mean}_p \log((c_p + f) / (h_p + f)))$.

The floor $f$ keeps a program that both predict almost exactly from deciding the mean. Programs are resampled
with replacement, and the confidence is the share of resamples whose gain is positive.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt

from gcl_sampler.support import defaults

CANDIDATE = "candidate"
_PREDICTION_FLOOR_PERCENT = 1.0
# The mean error of plans that just meet the default target. Differences below it are chance.
_SAMPLING_FLOOR_PERCENT = 0.4 * defaults.TARGET_ERROR_PERCENT
_RESAMPLES = 10_000
# With fewer programs, resampling says nothing about programs that were not measured.
_FEWEST_PROGRAMS = 3


class GateSettings(BaseModel):
    """The section `validation` of params.yaml. conf/config.yaml explains each setting."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seeds: PositiveInt
    confidence: Annotated[float, Field(gt=0.5, lt=1)]
    least_gain_percent: Annotated[float, Field(ge=0, lt=100)]
    program_tolerance_percent: NonNegativeFloat
    sampling_tolerance_percent: NonNegativeFloat


@dataclass(frozen=True)
class ProgramScore:
    """How well an encoder predicts one program's cycles, and how well its plans sample that program."""

    prediction_error_percent: float
    sampling_error_percent: float
    speedup: float


ProgramScores = Mapping[str, ProgramScore]


def overall(scores: ProgramScores) -> ProgramScore:
    """The mean errors and the geometric mean speedup."""
    return ProgramScore(
        fmean(one.prediction_error_percent for one in scores.values()),
        fmean(one.sampling_error_percent for one in scores.values()),
        geometric_mean(one.speedup for one in scores.values()),
    )


@dataclass(frozen=True)
class GateVerdict:
    """The gate's decision. `scores` has the candidate's under `CANDIDATE`, and each rival's by name."""

    promoted: bool
    reason: str
    scores: Mapping[str, ProgramScores]


def judge_candidate(
    candidate: ProgramScores,
    champion: tuple[str, ProgramScores] | None,
    baselines: Mapping[str, ProgramScores],
    settings: GateSettings,
) -> GateVerdict:
    """Promote the candidate if nothing speaks against it. `champion` is a name with its scores."""
    error = overall(candidate).prediction_error_percent
    summary = f"its prediction error on validation is {error:.1f}%"
    objections: list[str] = []
    if champion is not None:
        name, held = champion
        summary += f", against {overall(held).prediction_error_percent:.1f}% for {name}"
        objections += _against_champion(candidate, held, name, settings)
    for name, scores in baselines.items():
        if (theirs := overall(scores).prediction_error_percent) < error:
            objections.append(f"It predicts worse than {name} ({theirs:.1f}%), an untrained baseline.")
        elif objection := _sampling_objection(candidate, scores, name, settings):
            objections.append(objection)
    if not math.isfinite(error):
        objections = ["Its predictions are not finite."]
    reason = " ".join([f"{'Not promoted' if objections else 'Promoted'}: {summary}.", *objections])
    return GateVerdict(
        not objections, reason, {CANDIDATE: candidate, **dict([champion] if champion else []), **baselines}
    )


def paired_gain(candidate: ProgramScores, champion: ProgramScores) -> tuple[float, float]:
    """The gain in percent, and the confidence that it is positive."""
    errors = np.array(
        [
            [scores[name].prediction_error_percent for name in sorted(candidate)]
            for scores in (candidate, champion)
        ]
    )
    log_ratios = np.subtract(*np.log(errors + _PREDICTION_FLOOR_PERCENT))
    resampled = np.random.default_rng(0).choice(log_ratios, (_RESAMPLES, len(log_ratios))).mean(axis=1)
    return -100 * math.expm1(log_ratios.mean()), float(np.mean(resampled < 0))


def _against_champion(
    candidate: ProgramScores, champion: ProgramScores, name: str, settings: GateSettings
) -> Iterator[str]:
    gain, confidence = paired_gain(candidate, champion)
    if gain <= 0:
        yield f"It predicts no better than {name}."
    elif gain < settings.least_gain_percent:
        yield f"It gains {gain:.1f}%, and {settings.least_gain_percent:g}% is needed."
    elif len(candidate) < _FEWEST_PROGRAMS:
        yield f"The paired test needs {_FEWEST_PROGRAMS} validation programs or more."
    elif confidence < settings.confidence:
        yield (
            f"It gains {gain:.0f}%, but wins in only {confidence:.0%} of the resamples of programs,"
            f" and {settings.confidence:.0%} are needed."
        )
    allowed = 1 + settings.program_tolerance_percent / 100
    errors = {
        program: (own.prediction_error_percent, champion[program].prediction_error_percent)
        for program, own in candidate.items()
    }
    if much_worse := [
        f"{program} ({own:.1f}% against {held:.1f}%)"
        for program, (own, held) in errors.items()
        if own > allowed * held + _PREDICTION_FLOOR_PERCENT
    ]:
        yield f"It is much worse on {', '.join(much_worse)}."
    if objection := _sampling_objection(candidate, champion, name, settings):
        yield objection


def _sampling_objection(
    candidate: ProgramScores, rival: ProgramScores, name: str, settings: GateSettings
) -> str | None:
    """Compare errors at the rival's speedup, since error grows with the square root of the speedup."""
    own, theirs = overall(candidate), overall(rival)
    error = own.sampling_error_percent * math.sqrt(theirs.speedup / own.speedup)
    allowed = 1 + settings.sampling_tolerance_percent / 100
    if error <= allowed * max(theirs.sampling_error_percent, _SAMPLING_FLOOR_PERCENT):
        return None
    return (
        f"It samples worse than {name}: {error:.2f}% error against {theirs.sampling_error_percent:.2f}%"
        " at equal speedup."
    )
