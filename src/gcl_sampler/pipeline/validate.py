"""Stage: score the new encoder's predictions and plans on the validation workloads, as the gate will."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np
from scipy.optimize import minimize_scalar

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.encoder.prediction import Prediction
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.scoring import AnalysedWorkload
from gcl_sampler.pipeline.tracking import recorded_run
from gcl_sampler.plans import LaunchTable
from gcl_sampler.plans.table import Floats
from gcl_sampler.registry import TrackedRun, open_tracking_store
from gcl_sampler.registry.gate import ProgramScore, ProgramScores, overall
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice
from gcl_sampler.workflows.prediction import MeasuredLaunches
from gcl_sampler.workflows.truth import score_method

Programs = Mapping[str, MeasuredLaunches]

_MAX_LOG_FACTOR = 8

# Predictions that learn nothing, and how far the sampler is told to trust them.
_BASELINE_DEVIATION = 0.2
_BASELINES: dict[str, Callable[[LaunchTable], Floats]] = {
    "the instruction count": lambda table: table.facts["warp_instructions"].astype(np.float64),
    "the analytic bounds": LaunchTable.analytic_cycles,
}


def run(params: Params, outputs: Outputs) -> None:
    scores = score_programs(validation_programs(params, load_encoder(outputs.encoder)), params)
    total = overall(scores)
    with open_tracking_store() as store, recorded_run(store, outputs) as tracked:
        log_validation(tracked, scores)
    by_program = {name: dataclasses.asdict(score) for name, score in scores.items()}
    outputs.write_metrics("validate", {**dataclasses.asdict(total), "programs": by_program})
    outputs.write_headline("encoder", {"prediction_error": total.prediction_error_percent})
    notice(
        f"Validation: predictions err by {total.prediction_error_percent:.1f}%, and plans by"
        f" {total.sampling_error_percent:.2f}% at a speedup of {total.speedup:.1f}×."
    )


def log_validation(run: TrackedRun, scores: ProgramScores) -> None:
    run.log_metrics({"validation": dataclasses.asdict(overall(scores))})


def validation_programs(params: Params, encoder: Embedder) -> Programs:
    return {
        name: AnalysedWorkload.of(entry, encoder).with_truth()
        for name, entry in params.of_split("validation").items()
    }


def score_programs(programs: Programs, params: Params) -> ProgramScores:
    """Score predictions and plans. The default sampler is used, so sampling parameters move no champion."""
    scores = {}
    for name, program in programs.items():
        sampled = score_method(program.table, program.truth, defaults.METHOD, params.validation.seeds)
        scores[name] = ProgramScore(
            program.prediction_error_percent(), sampled.error_percent, sampled.speedup
        )
    return scores


def score_baselines(programs: Programs, params: Params) -> dict[str, ProgramScores]:
    return {name: score_programs(_predicted_by(rule, programs), params) for name, rule in _BASELINES.items()}


def _predicted_by(rule: Callable[[LaunchTable], Floats], programs: Programs) -> Programs:
    """The programs as a baseline sees them: without embeddings, and with its cycles at their best scale."""
    cycles = {name: np.maximum(rule(program.table), 1) for name, program in programs.items()}

    def mean_error(log_factor: float) -> float:
        factor = math.exp(log_factor)
        return fmean(one.prediction_error_percent(factor * cycles[name]) for name, one in programs.items())

    factor = math.exp(minimize_scalar(mean_error, bounds=(-_MAX_LOG_FACTOR, _MAX_LOG_FACTOR)).x)
    replaced = {}
    for name, program in programs.items():
        table, own = program.table, program.table.prediction
        prediction = Prediction(
            factor * cycles[name],
            np.full_like(own.deviation, _BASELINE_DEVIATION),
            np.zeros_like(own.response),
        )
        blind = dataclasses.replace(
            table, stored_prediction=prediction, embeddings=np.zeros_like(table.embeddings)
        )
        replaced[name] = dataclasses.replace(program, table=blind)
    return replaced
