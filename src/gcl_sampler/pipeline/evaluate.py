"""Stage: score the plans and the rivals against the truth, on every generation, and report."""

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from statistics import fmean, geometric_mean

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.pipeline.outputs import GENERATIONS_FILE, Outputs
from gcl_sampler.pipeline.params import Params, WorkloadEntry
from gcl_sampler.pipeline.scoring import AnalysedWorkload
from gcl_sampler.pipeline.table import (
    END_TO_END_COLUMNS,
    END_TO_END_FILE,
    GenerationScore,
    column_means,
    held_out_means,
    print_evaluation,
    save_rows,
)
from gcl_sampler.pipeline.tracking import evaluation_run
from gcl_sampler.plans import LaunchTable
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling import METHODS, Score, mean_score, score
from gcl_sampler.sampling.scoring import SPEEDUP_NOTE, partial_warning
from gcl_sampler.support.console import notice, print_table, printable
from gcl_sampler.support.tables import write_table
from gcl_sampler.workflows.carry import Mismatch, carry
from gcl_sampler.workflows.evaluate import evaluate, write_evaluation
from gcl_sampler.workflows.measurements import load_measurements
from gcl_sampler.workflows.report import write_report

Scores = dict[str, dict[str, Score]]  # by workload, then by method


def run(params: Params, outputs: Outputs) -> None:
    scores, rows = score_workloads(params, load_encoder(outputs.encoder), outputs.evaluation)
    for name, entry in params.workloads.items():
        if entry.split in params.evaluation.reports:
            report = outputs.evaluation / "reports" / f"{name}.html"
            write_report(outputs.simulated / name, report, truth=entry.find_truth(), scores=scores.get(name))
    methods = by_method(scores)
    columns = ("method", "error_percent", "speedup")
    write_table(outputs.plot("methods"), columns, ([name, *one.values()] for name, one in methods.items()))
    end_to_end = _end_to_end_errors(params, outputs)
    write_table(outputs.evaluation / END_TO_END_FILE, END_TO_END_COLUMNS, end_to_end.items())
    outputs.write_metrics("evaluate", {"all": column_means(rows), **held_out_means(rows), "methods": methods})
    held_out = [name for name in scores if params.workloads[name].split != "train"]
    figures = headline([scores[name][params.sampling.method] for name in held_out])
    if simulated := [end_to_end[name] for name in held_out if name in end_to_end]:
        figures["end_to_end_error_percent"] = fmean(simulated)
    outputs.write_headline("metrics", {name.removesuffix("_percent"): one for name, one in figures.items()})
    with evaluation_run(params, outputs) as tracked:
        tracked.log_metrics(figures)
        tracked.attach(outputs.evaluation)
    print_scores(scores)
    print()
    print_evaluation(outputs)


def _end_to_end_errors(params: Params, outputs: Outputs) -> dict[str, float]:
    """Each estimate from simulated samples against the truth: the sampler's error and the simulator's."""
    errors, estimates = {}, outputs.read_metrics("simulate")[CYCLES]
    for name, entry in params.workloads.items():
        if path := entry.find_truth():
            true_cycles = _total_cycles(path, LaunchTable.load(outputs.plans / name))
            if true_cycles is not None:
                errors[name] = 100 * abs(estimates[name]["estimate"] / true_cycles - 1)
    return errors


def _total_cycles(truth: Path, table: LaunchTable) -> float | None:
    """The truth's total cycles, or None for a profile that counts time instead, or lacks launches."""
    measured = load_measurements(truth, table.launch_count, lambda: table)
    total = float(measured.results.counters[CYCLES].sum())
    return total if measured.unit == CYCLES and math.isfinite(total) else None


def score_workloads(
    params: Params, encoder: Embedder, directory: Path
) -> tuple[Scores, list[GenerationScore]]:
    """Score every workload that has a truth, and write the tables and the plot in `directory`."""
    scores, rows = {}, []
    settings, method = params.evaluation, params.sampling.method
    for name, entry in params.workloads.items():
        if entry.find_truth() is None:
            notice(f"note: {name} has no truth, so it is not scored.")
            continue
        notice(f"Scoring {name}.")
        rivals = [rival for rival in settings.rivals if rival != method]
        scores[name] = _score_fresh_plans(params, entry, encoder, [method], settings.seeds)
        scores[name] |= _score_fresh_plans(params, entry, encoder, rivals, settings.rival_seeds)
        rows += [
            GenerationScore(name, entry.split, planned_on, scored_on, one.error_percent, one.speedup)
            for planned_on, scored_on, one in _generation_scores(params, entry, encoder, scores[name][method])
        ]
    note = f"Means over {settings.seeds} seeds for {method}, and {settings.rival_seeds} for the others."
    write_evaluation(directory, scores, note)
    save_rows(directory / GENERATIONS_FILE, rows)
    return scores, rows


def _score_fresh_plans(
    params: Params, entry: WorkloadEntry, encoder: Embedder, methods: list[str], seeds: int
) -> dict[str, Score]:
    return evaluate(
        entry.traces,
        entry.find_truth() or "",
        methods=methods,
        seeds=seeds,
        encoder=encoder,
        gpu=entry.gpu,
        target_error=params.sampling.target_error,
    )


def _generation_scores(
    params: Params, entry: WorkloadEntry, encoder: Embedder, own: Score
) -> Iterator[tuple[str, str, Score]]:
    """Yield the generation planned on, the one scored on, and the score, for carried and for fresh plans.

    `own` is the score of the workload's plans on its own generation.
    """
    method, seeds = params.sampling.method, params.evaluation.seeds
    home = AnalysedWorkload.of(entry, encoder, method)
    yield home.table.gpu.name, home.table.gpu.name, own
    others = entry.elsewhere(params.evaluation.generations)
    plans = list(home.plans(params.sampling, range(seeds))) if others else []
    for generation, other in others.items():
        table, truth = AnalysedWorkload.of(other, encoder, method).measured()
        try:
            carried = [score(carry(plan, home.table, table, other.traces), truth) for plan in plans]
            yield home.table.gpu.name, generation, mean_score(carried)
        except Mismatch as mismatch:
            notice(f"note: {mismatch.located_cause}")
        yield generation, generation, _score_fresh_plans(params, other, encoder, [method], seeds)[method]


def by_method(scores: Mapping[str, Mapping[str, Score]]) -> dict[str, dict[str, float]]:
    methods = dict.fromkeys(method for own in scores.values() for method in own)
    return {method: headline([own[method] for own in scores.values()]) for method in methods}


def headline(scores: Collection[Score]) -> dict[str, float]:
    """The mean error and the geometric mean speedup."""
    return {
        "error_percent": fmean(one.error_percent for one in scores),
        "speedup": geometric_mean(one.speedup for one in scores),
    }


def print_scores(scores: Scores) -> None:
    lines = (
        [method + "*" * METHODS[method].needs_times, f"{one['error_percent']:.2f}%", f"{one['speedup']:.1f}×"]
        for method, one in by_method(scores).items()
    )
    print_table(["method", "mean error", "geometric mean speedup"], lines)
    print("* Looks at measured times when it chooses.")
    print(SPEEDUP_NOTE)
    for name, own in scores.items():
        if (first := next(iter(own.values()))).partial:
            print(printable(f"{name}: {partial_warning(first.scored_launches, first.launch_count)}"))
