"""Score sampling methods against the truth, over many seeds."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from gcl_sampler.plans.estimates import IPC
from gcl_sampler.report.tradeoff import TradeoffPoint, write_tradeoff
from gcl_sampler.sampling import METHODS, SamplingSettings, Score
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.support import defaults
from gcl_sampler.support.console import progress
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import check_output, is_page, output_path, table_starting_with
from gcl_sampler.support.tables import write_table
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import EncoderChoice, GpuChoice, analyse, choose_encoder
from gcl_sampler.workflows.measurements import measured_times
from gcl_sampler.workflows.truth import check_seeds, load_truth, score_method

PLOT_FILE = "evaluation.html"
TABLE_FILE = "evaluation.csv"
_FIRST_COLUMNS = ("workload", "method", "uses_measured_times")


@one_library_thread()
def evaluate(
    traces: Path | str,
    truth: Path | str,
    output: Path | str | None = None,
    *,
    methods: Iterable[str] = METHODS,
    seeds: int = defaults.EVALUATION_SEEDS,
    encoder: EncoderChoice = None,
    gpu: GpuChoice = None,
    target_error: float = defaults.TARGET_ERROR_PERCENT,
    profile: Path | str | None = None,
    skip_damaged: bool = False,
    jobs: int | None = None,
) -> dict[str, Score]:
    """Each method's mean score. Methods that choose by measured times get `profile`'s, or the truth's."""
    chosen = list(dict.fromkeys(find_method(name) for name in methods))
    check_seeds(seeds)
    SamplingSettings(target_error=target_error)
    if not Path(truth).is_file():
        raise InputError("is not a file.", truth)
    if output is not None:
        files = [
            choice for choice in (traces, truth, profile, encoder, gpu) if isinstance(choice, Path | str)
        ]
        _check_outputs(output_path(output), files)
    workload, embedder = open_workload(traces), choose_encoder(encoder)
    analysed = partial(analyse, workload, embedder, gpu, skip_damaged=skip_damaged, jobs=jobs)
    whole = analysed()
    results, unmeasured = load_truth(Path(truth), whole)
    table = whole.without(unmeasured)
    times = None if profile is None else measured_times(Path(profile), table)
    scores = {}
    with progress("Evaluating", len(chosen)) as advance:
        for method in chosen:
            own = analysed(use_values=True).without(unmeasured) if method.uses_values else table
            scores[method.name] = score_method(own, results, method.name, seeds, target_error, times)
            advance(1)
    if output is not None:
        note = f"Truth: {Path(truth).name}. Means over {seeds} seeds."
        write_evaluation(Path(output), {workload.path.resolve().name: scores}, note)
    return scores


def _check_outputs(directory: Path, inputs: list[Path | str]) -> None:
    nearest = next(place for place in (directory, *directory.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError("is a file, but an evaluation is written to a directory.", nearest)
    check_output(directory / TABLE_FILE, table_starting_with(*_FIRST_COLUMNS), inputs)
    check_output(directory / PLOT_FILE, is_page, inputs)


def score_rows(scores: Mapping[str, Score]) -> list[dict[str, object]]:
    return [
        {
            "method": method,
            "uses_measured_times": METHODS[method].needs_times,
            **asdict(one),
            "partial": one.partial,
        }
        for method, one in scores.items()
    ]


def write_evaluation(directory: Path, scores: Mapping[str, Mapping[str, Score]], note: str) -> None:
    """Write the table and the plot of scores by workload and method."""
    flat = [
        (workload, method, one) for workload, methods in scores.items() for method, one in methods.items()
    ]
    metrics = list(dict.fromkeys(name for _, _, one in flat for name in one.metric_errors))
    rows = [_table_row(workload, method, one, metrics) for workload, method, one in flat]
    write_table(directory / TABLE_FILE, list(rows[0]), (list(row.values()) for row in rows))
    points = [
        TradeoffPoint.of(method, workload, one, METHODS[method].needs_times) for workload, method, one in flat
    ]
    write_tradeoff(directory / PLOT_FILE, points, note)


def _table_row(workload: str, method: str, one: Score, metrics: list[str]) -> dict[str, object]:
    errors = {name: one.metric_errors.get(name) for name in metrics}
    return {
        **dict(zip(_FIRST_COLUMNS, (workload, method, METHODS[method].needs_times), strict=True)),
        "error_percent": one.error_percent,
        "worst_error_percent": one.worst_error_percent,
        "speedup": one.speedup,
        "samples": one.samples,
        "coverage": one.coverage,
        "half_width_percent": one.half_width_percent,
        **{f"{name}_error": error for name, error in errors.items()},
        # Scripts read the columns above, by name or by place. Those that name no unit are repeated with one.
        "speedup_without_primers": one.speedup,
        "coverage_percent": None if one.coverage is None else one.coverage * 100,
        **{f"{name}_error_{'percent' if name == IPC else 'points'}": error for name, error in errors.items()},
        "scored_launches": one.scored_launches,
        "launch_count": one.launch_count,
        "partial": one.partial,
    }
