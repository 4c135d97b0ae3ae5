"""Fit the constants of `gcl.error_model` to programs whose truth is known.

The model's shape comes from pairs of similar launches, by maximum likelihood. Its width then comes from whole
plans: it is the least at which the intervals of each program hold, validation programs included.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt
from scipy import optimize

from gcl_sampler.plans.interval import half_width
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.plans.table import Floats, LaunchTable
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.sampling.gcl.sign import axes, noise_sources, sign_launches
from gcl_sampler.sampling.method import GclSettings, SamplingSettings
from gcl_sampler.sampling.methods import make_plans

_WIDENINGS = (1.0, 1.2, 1.4, 1.7, 2.0, 2.5, 3.0, 4.0)


class CalibrationSettings(BaseModel):
    """How the error model is fitted.

    Attributes:
        anchors: How many launches are drawn from each program, in proportion to their cycles.
        partners: How many other launches each is paired with. Near ones are drawn more often.
        rounds: How often the pairs are drawn anew with the latest model.
        largest_difference: Differences in log cycles count as this at most, so that no freak launch decides.
        resolution: Differences in log cycles below this do not matter, and are not fitted.
        prior_weight: The pull towards the default constants, for each pair and squared logarithm.
        seeds: How many plans are made for each program.
        coverage: The share of each program's plans whose intervals must hold.
        freak_share: The share of the programs, the worst, that do not count towards it. Otherwise a launch
            that nothing foretells would make every plan take nearly all launches.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    anchors: PositiveInt = 200
    partners: PositiveInt = 10
    rounds: PositiveInt = 2
    largest_difference: PositiveFloat = 0.2
    resolution: PositiveFloat = 0.003
    prior_weight: PositiveFloat = 0.1
    seeds: PositiveInt = 20
    coverage: float = Field(default=0.9, gt=0, le=1)
    freak_share: float = Field(default=0.1, ge=0, lt=1)


@dataclass(frozen=True, eq=False)
class KnownProgram:
    """`cycles` is [GPUs, launches]: the truth on the table's own GPU, and then on any others."""

    table: LaunchTable
    cycles: Floats

    def table_with(self, model: ErrorModel) -> LaunchTable:
        table = self.table
        return replace(table, stored_prediction=table.prediction, sampler_constants=model.model_dump())


class _Pairs(NamedTuple):
    squared_distances: dict[str, Floats]  # along each axis
    noise_sources: dict[str, Floats]  # of both launches together
    deviation_products: Floats
    differences: Floats  # e_i - e_j


def fit_error_model(programs: Sequence[KnownProgram], settings: CalibrationSettings) -> ErrorModel:
    programs = [program for program in programs if len(program.table) > 1]
    model, random = ErrorModel(), np.random.default_rng(0)
    for _ in range(settings.rounds if programs else 0):
        model = _most_likely(
            [_draw_pairs(program, model, settings, random) for program in programs], settings
        )
    return _widened(model, programs, settings) if programs else model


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
        np.asarray(table.prediction.deviation[these] * table.prediction.deviation[those], float),
        misses[gpus, these] - misses[gpus, those],
    )


def _most_likely(pairs: Sequence[_Pairs], settings: CalibrationSettings) -> ErrorModel:
    scales, noises = list(pairs[0].squared_distances), list(pairs[0].noise_sources)
    distances = np.array([np.concatenate([one.squared_distances[name] for one in pairs]) for name in scales])
    sources = np.array([np.concatenate([one.noise_sources[name] for one in pairs]) for name in noises])
    floor = settings.resolution**2
    products = np.concatenate([one.deviation_products for one in pairs])
    differences = np.concatenate([one.differences for one in pairs])
    squares = np.minimum(np.abs(differences), settings.largest_difference) ** 2 + floor
    defaults = np.log([getattr(ErrorModel(), name) for name in (*scales, *noises)])

    def loss(guess: Floats) -> float:
        """`guess` holds the logarithms of the scales and of the noises, and then the roughness."""
        own_scales, own_noises = np.split(np.exp(guess[:-1]), [len(scales)])
        # Only launches of one signature show the noise. Others would pass off as noise what the axes miss.
        noise = np.where(
            distances.any(axis=0), np.exp(defaults[len(scales) :]) @ sources, own_noises @ sources
        )
        variances = products * (own_scales**2 @ distances) ** (guess[-1] / 2) + noise + floor
        surprisals = np.log(variances) + squares / variances
        return float(surprisals.mean() + settings.prior_weight * np.square(guess[:-1] - defaults).sum())

    bounds = [*((log - 7, log + 7) for log in defaults), (0.5, 2)]
    best = optimize.minimize(loss, np.append(defaults, ErrorModel().roughness), bounds=bounds, tol=1e-5).x
    return ErrorModel(**dict(zip((*scales, *noises), np.exp(best[:-1]), strict=True)), roughness=best[-1])


def _widened(
    model: ErrorModel, programs: Sequence[KnownProgram], settings: CalibrationSettings
) -> ErrorModel:
    """The model with the least widths at which these programs' intervals hold."""
    for widening in _WIDENINGS:
        model = model.model_copy(update={"widening": widening})
        errors = [_relative_errors(program, model, settings.seeds) for program in programs]
        coverages = sorted(float(np.mean(one[:, 0] <= 1)) for one in errors)
        if coverages[int(settings.freak_share * len(coverages))] >= settings.coverage:
            break
    # Carrying also widens a plan by its own predicted miss, so this factor need only hold over all programs.
    if not len(elsewhere := np.concatenate([one[:, 1:].ravel() for one in errors])):
        return model
    factor = np.clip(np.quantile(elsewhere, settings.coverage), 1, _WIDENINGS[-1])
    return model.model_copy(update={"carried_widening": float(factor)})


def _relative_errors(program: KnownProgram, model: ErrorModel, seeds: int) -> Floats:
    """[seeds, GPUs]: the error of the total cycles over the half-width of its interval."""
    table, errors = program.table_with(model), []
    for plan in make_plans(table, Path(), "gcl", SamplingSettings(), range(seeds)):
        sampled = program.cycles[:, table.rows(plan.launches)]
        misses = sampled @ [sample.weight for sample in plan.samples] - program.cycles.sum(axis=1)
        # Half a cycle keeps a plan of every launch, which has no error and no width, within its interval.
        errors.append(np.abs(misses) / [half_width(plan.samples, values, CYCLES) + 0.5 for values in sampled])
    return np.array(errors)
