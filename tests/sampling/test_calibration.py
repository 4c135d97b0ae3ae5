"""Fitting the error model to programs whose misses are known by construction."""

from dataclasses import replace

import numpy as np
import pytest

from gcl_sampler.sampling.calibration import CalibrationSettings, KnownProgram, fit_error_model
from gcl_sampler.sampling.gcl.error_model import ErrorModel
from gcl_sampler.support.errors import InputError
from tests.sampling.tables import plan_of, table_of

QUICK = CalibrationSettings(anchors=40, rounds=1, seeds=4, resolution=1e-4, prior_weight=1e-5)
CODES = np.arange(400) % 20
TABLE = table_of(CODES, 100)


def program(seed):
    """Codes miss their predictions by 5%, and each launch by a further 1%."""
    random = np.random.default_rng(seed)
    misses = random.normal(0, 0.05, 20)[CODES] + random.normal(0, 0.01, 400)
    return KnownProgram(TABLE, TABLE.prediction.cycles * np.exp([misses]))


def test_the_fit_recovers_the_noise_and_the_gap_between_codes():
    model = fit_error_model([program(seed) for seed in range(6)], QUICK)
    known = KnownProgram(TABLE, np.zeros(0)).table_with(model)
    one_of_each = plan_of(known, target_error=1e-3, max_cycles=20.5 * 1200)
    assert sorted(CODES[np.array(one_of_each.launches) - 1]) == list(range(20))
    assert one_of_each.samples[0].spread == pytest.approx(0.01, rel=0.2)


def widths(spread, carried_spread):
    """The launches are so alike that a plan has one sample, and no neighbour to widen its interval."""
    table = table_of(0, 10_000 + np.arange(100) % 10)
    misses = np.random.default_rng(0).normal(0, [[spread], [carried_spread]], (2, 100))
    default_shape = CalibrationSettings(anchors=10, rounds=1, seeds=10, prior_weight=1e4)
    model = fit_error_model([KnownProgram(table, table.prediction.cycles * np.exp(misses))], default_shape)
    return model.widening, model.carried_widening


def test_intervals_are_widened_only_where_a_program_needs_it():
    assert widths(0.001, 0.001) == (1, 1)
    assert widths(0.03, 0.001)[0] > 1
    at_home, carried = widths(0.001, 0.1)
    assert at_home == 1 < carried


def test_an_encoder_with_an_impossible_constant_is_refused_by_name():
    with pytest.raises(InputError, match="'roughness'"):
        plan_of(replace(TABLE, sampler_constants={"roughness": 9}))
    assert ErrorModel.of({"from_a_later_release": 1}) == ErrorModel()
