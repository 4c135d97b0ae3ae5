"""The gate's rules, on scores that are written down."""

import math

import pytest

from gcl_sampler.registry.gate import judge_candidate, paired_gain
from tests.registry.encoders import SETTINGS, scores


def verdict(candidate, champion=(9, 19, 9, 19, 9), baseline=(60,) * 5):
    rivals = {"a guess": scores(*baseline[: len(candidate)], sampling=2)}
    return judge_candidate(candidate, ("version 1", scores(*champion)), rivals, SETTINGS)


def test_the_gain_and_its_confidence_are_those_worked_out_by_hand():
    # With the floor of 1, one program's error is halved and two stay. A resample lacks it in (2/3)³ of cases.
    gain, confidence = paired_gain(scores(9, 9, 9), scores(19, 9, 9))
    assert gain == pytest.approx(100 * (1 - 0.5 ** (1 / 3)))
    assert confidence == pytest.approx(1 - (2 / 3) ** 3, abs=0.01)


@pytest.mark.parametrize(
    "candidate",
    [
        scores(7, 15, 7, 15, 7),
        scores(4, 9, 4, 9, 10),
        # Twice the error at four times the speedup is the same sampling.
        scores(7, 15, 7, 15, 7, sampling=1.0, speedup=160),
    ],
)
def test_an_encoder_that_is_better_on_most_programs_is_promoted(candidate):
    assert verdict(candidate).promoted


@pytest.mark.parametrize(
    ("candidate", "objection"),
    [
        (scores(9, 19, 9, 19, 9), "predicts no better than version 1"),
        (scores(8.9, 18.9, 8.9, 18.9, 8.9), "gains 0.8%, and 5% is needed"),
        (scores(9, 1, 9, 19, 9), "wins in only 6"),  # 1 - (4/5)⁵ is 67%
        (scores(1, 1, 1, 1, 15), "much worse on program4 (15.0% against 9.0%)"),
        (scores(7, 15, 7, 15, 7, sampling=0.8), "samples worse than version 1: 0.80% error against 0.50%"),
        (scores(7, 15, 7, 15, 7, speedup=10), "samples worse than version 1: 1.00% error against 0.50%"),
        (scores(7, 15, math.nan, 15, 7), "not finite"),
    ],
)
def test_each_objection_keeps_the_champion_and_is_named(candidate, objection):
    found = verdict(candidate)
    assert not found.promoted
    assert found.reason.startswith("Not promoted")
    assert objection in found.reason


def test_beating_the_champion_is_not_enough_if_a_baseline_is_better_still():
    found = verdict(scores(7, 15, 7, 15, 7), baseline=(8,) * 5)
    assert not found.promoted
    assert "worse than a guess (8.0%), an untrained baseline" in found.reason


def test_two_programs_are_too_few_to_resample():
    assert "needs 3 validation programs" in verdict(scores(1, 1), champion=(9, 9)).reason


def test_sampling_errors_well_within_the_target_count_as_equal():
    lucky = {"a guess": scores(60, 60, 60, sampling=0.05)}
    assert judge_candidate(scores(5, 5, 5, sampling=0.3), None, lucky, SETTINGS).promoted
