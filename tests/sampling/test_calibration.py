"""Fitting the error model to programs whose misses are known by construction."""

from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.sampling.calibration import CalibrationSettings, KnownProgram, fit_error_model
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.support.errors import InputError
from tests.sampling.tables import plan_of, table_of

QUICK = CalibrationSettings(anchors=40, rounds=1, seeds=6, resolution=1e-4, prior_weight=1e-5)
CODES = np.arange(400) % 20
TABLE = table_of(CODES, 100)


def program(seed, code_spread, noise=0.01, is_validation=False, carried_spread=0):
    random = np.random.default_rng(seed)
    misses = random.normal(0, code_spread, 20)[CODES] + random.normal(0, noise, 400)
    elsewhere = misses + random.normal(0, carried_spread, 400)
    cycles = TABLE.prediction.cycles * np.exp([misses, elsewhere] if carried_spread else [misses])
    return KnownProgram(TABLE, cycles, is_validation)


def test_the_fit_recovers_the_noise_and_the_gap_between_codes():
    model = fit_error_model([program(seed, 0.05) for seed in range(6)], QUICK)
    known = KnownProgram(TABLE, np.zeros(0), False).table_with(model)
    one_of_each = plan_of(known, target_error=1e-3, max_cycles=20.5 * 1200)
    assert sorted(CODES[np.array(one_of_each.launches) - 1]) == list(range(20))
    assert one_of_each.samples[0].spread == pytest.approx(0.01, rel=0.2)


def widths(code_spread, carried_spread):
    """The training codes are so alike that a plan has one sample, and no neighbour to widen its interval."""
    training = [program(seed, 0.0005, noise=0.001) for seed in range(30)]
    validation = program(9, code_spread, 0.001, is_validation=True, carried_spread=carried_spread)
    model = fit_error_model([*training, validation], QUICK)
    return model.widening, model.carried_widening


def test_intervals_are_widened_only_where_validation_programs_need_it():
    assert widths(0.0005, 0.0005) == (1, 1)
    assert widths(0.01, 0.0005)[0] > 1
    at_home, carried = widths(0.0005, 0.012)
    assert at_home == 1 < carried


def test_an_encoder_with_an_impossible_constant_is_refused_by_name():
    with pytest.raises(InputError, match="'roughness'"):
        plan_of(replace(TABLE, sampler_constants={"roughness": 9}))
    assert ErrorModel.of({"from_a_later_release": 1}) == ErrorModel()
