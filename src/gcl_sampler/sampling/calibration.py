"""Fit the constants of `gcl.error_model` to programs whose truth is known.

The model's shape comes from pairs of similar launches, by maximum likelihood. Its width then comes from whole
plans for the validation programs, because the encoder was not trained on those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt
from scipy import optimize

from gcl_sampler.plans.interval import sample_variances
from gcl_sampler.plans.table import Floats, LaunchTable
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.sampling.gcl.sign import axes, noise_sources, sign_launches
from gcl_sampler.sampling.method import GclSettings, SamplingSettings
from gcl_sampler.sampling.methods import make_plans


class CalibrationSettings(BaseModel):
    """How the error model is fitted.

    Attributes:
        anchors: How many launches are drawn from each program, in proportion to their cycles.
        partners: How many other launches each is paired with. Near ones are drawn more often.
        rounds: How often the pairs are drawn anew with the latest model, and the widths are corrected.
        tail_degrees: The degrees of freedom of the Student's t that a pair's difference follows.
        resolution: Differences in log cycles below this do not matter, and are not fitted.
        prior_weight: The pull towards the default constants, for each pair and squared logarithm.
        seeds: How many plans are made for each validation program.
        program_quantile: The share of validation programs whose errors must be no larger than their
            intervals say. The worst is left out, since one freak launch would widen every plan.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    anchors: PositiveInt = 200
    partners: PositiveInt = 10
    rounds: PositiveInt = 2
    tail_degrees: float = Field(default=30, gt=2)
    resolution: PositiveFloat = 0.003
    prior_weight: PositiveFloat = 0.003
    seeds: PositiveInt = 20
    program_quantile: float = Field(default=0.75, gt=0, le=1)


@dataclass(frozen=True, eq=False)
class KnownProgram:
    """`cycles` is [GPUs, launches]: the truth on the table's own GPU, and then on any others."""

    table: LaunchTable
    cycles: Floats
    is_validation: bool

    def table_with(self, model: ErrorModel) -> LaunchTable:
        table = self.table
        return replace(table, stored_prediction=table.prediction, sampler_constants=model.model_dump())


class _Pairs(NamedTuple):
    squared_distances: dict[str, Floats]  # along each axis
    noise_sources: dict[str, Floats]  # of both launches together
    differences: Floats  # e_i - e_j


def fit_error_model(programs: Sequence[KnownProgram], settings: CalibrationSettings) -> ErrorModel:
    programs = [program for program in programs if len(program.table) > 1]
    model, random = ErrorModel(), np.random.default_rng(0)
    for _ in range(settings.rounds if programs else 0):
        model = _most_likely(
            [_draw_pairs(program, model, settings, random) for program in programs], settings
        )
    validation = [program for program in programs if program.is_validation]
    for _ in range(settings.rounds):
        model = _widened(model, validation, settings)
    return model


def _draw_pairs(
    program: KnownProgram, model: ErrorModel, settings: CalibrationSettings, random: np.random.Generator
) -> _Pairs:
    table = program.table_with(model)
    signatures = sign_launches(table, GclSettings())
    points, shuffled = signatures.points[signatures.group], random.permutation(len(table))
    anchors = random.choice(len(table), settings.anchors, p=signatures.launch_shares)
    ranks = (random.random((settings.anchors, settings.partners)) ** 2 * (len(table) - 1)).astype(int)
    partners = []
    for anchor, own_ranks in zip(anchors, ranks, strict=True):
        others = shuffled[shuffled != anchor]
        distances = np.square(points[others] - points[anchor]).sum(axis=1)
        partners.append(others[np.argsort(distances, kind="stable")[own_ranks]])
    these, those = np.repeat(anchors, settings.partners), np.concatenate(partners)

    ours, theirs = (axes(table, rows, GclSettings()) for rows in (these, those))
    our_noise, their_noise = (noise_sources(table, rows) for rows in (these, those))
    misses = np.log(np.maximum(program.cycles, 1) / table.prediction.cycles)
    gpus = random.integers(len(misses), size=len(these))
    return _Pairs(
        {name: np.square(ours[name] - theirs[name]).sum(axis=1) for name in ours},
        {name: our_noise[name] + their_noise[name] for name in our_noise},
        misses[gpus, these] - misses[gpus, those],
    )


def _most_likely(pairs: Sequence[_Pairs], settings: CalibrationSettings) -> ErrorModel:
    scales, noises = list(pairs[0].squared_distances), list(pairs[0].noise_sources)
    distances = np.array([np.concatenate([one.squared_distances[name] for one in pairs]) for name in scales])
    sources = np.array([np.concatenate([one.noise_sources[name] for one in pairs]) for name in noises])
    floor, degrees = settings.resolution**2, settings.tail_degrees
    squares = np.square(np.concatenate([one.differences for one in pairs])) + floor
    defaults = np.log([getattr(ErrorModel(), name) for name in (*scales, *noises)])

    def loss(guess: Floats) -> float:
        """`guess` holds the logarithms of the scales and of the noises, and then the roughness."""
        own_scales, own_noises = np.split(np.exp(guess[:-1]), [len(scales)])
        # Only launches of one signature show the noise. Others would pass off as noise what the axes miss.
        noise = np.where(
            distances.any(axis=0), np.exp(defaults[len(scales) :]) @ sources, own_noises @ sources
        )
        variances = (own_scales**2 @ distances) ** (guess[-1] / 2) + noise + floor
        surprisals = np.log(variances) + (degrees + 1) * np.log1p(squares / variances / (degrees - 2))
        return float(surprisals.mean() + settings.prior_weight * np.square(guess[:-1] - defaults).sum())

    bounds = [*((log - 7, log + 7) for log in defaults), (0.5, 2)]
    best = optimize.minimize(loss, np.append(defaults, ErrorModel().roughness), bounds=bounds, tol=1e-5).x
    return ErrorModel(**dict(zip((*scales, *noises), np.exp(best[:-1]), strict=True)), roughness=best[-1])


def _widened(
    model: ErrorModel, programs: Sequence[KnownProgram], settings: CalibrationSettings
) -> ErrorModel:
    """The model with the widths at which these programs' errors are as large as its intervals say."""
    sizes = [_error_sizes(program, model, settings.seeds) for program in programs]
    if not (sizes := [one for one in sizes if len(one)]):
        return model
    at_home = np.quantile([one[0] for one in sizes], settings.program_quantile)
    carried = np.quantile([one[1:].max(initial=one[0]) for one in sizes], settings.program_quantile)
    widths = {"widening": model.widening * at_home, "carried_widening": carried / max(at_home, 1e-9)}
    return model.model_copy(update={name: float(np.clip(width, 1, 10)) for name, width in widths.items()})


def _error_sizes(program: KnownProgram, model: ErrorModel, seeds: int) -> Floats:
    """For each GPU, the root mean square of error / standard error. Empty if plans leave nothing out."""
    table, squares = program.table_with(model), []
    for plan in make_plans(table, Path(), "gcl", SamplingSettings(), range(seeds)):
        if not plan.takes_every_launch:
            sampled = program.cycles[:, table.rows(plan.launches)]
            errors = sampled @ [sample.weight for sample in plan.samples] - program.cycles.sum(axis=1)
            squares.append(errors**2 / [sample_variances(plan.samples, values).sum() for values in sampled])
    return np.sqrt(np.mean(squares, axis=0)) if squares else np.zeros(0)
