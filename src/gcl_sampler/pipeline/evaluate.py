"""Stage: score the plans and the rivals against the truth, on every generation, and report."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Entry, Params
from gcl_sampler.pipeline.scoring import Analysed, headline, overall
from gcl_sampler.pipeline.table import Row, print_rows, save_rows, summarise, summarise_held_out
from gcl_sampler.pipeline.tracking import evaluation_run
from gcl_sampler.registry import open_store
from gcl_sampler.sampling import METHODS, Score, mean_score, score
from gcl_sampler.sampling.scoring import SPEEDUP_NOTE, partial_warning
from gcl_sampler.support.console import notice, print_table, printable
from gcl_sampler.support.tables import write_table
from gcl_sampler.workflows.carry import Mismatch, carry
from gcl_sampler.workflows.evaluate import evaluate, write_evaluation
from gcl_sampler.workflows.report import write_report

Scores = dict[str, dict[str, Score]]  # by workload, then by method


def run(params: Params, outputs: Outputs) -> None:
    scores, rows = score_workloads(params, load_encoder(outputs.encoder), outputs.evaluation)
    for name, entry in params.workloads.items():
        if entry.split in params.evaluation.reports:
            report = outputs.evaluation / "reports" / f"{name}.html"
            write_report(outputs.simulated / name, report, truth=entry.find_truth(), scores=scores.get(name))
    methods = _by_method(scores)
    columns = ("method", "error_percent", "speedup")
    write_table(outputs.plot("methods"), columns, ([name, *one.values()] for name, one in methods.items()))
    metrics = all_metrics(scores, rows)
    with open_store() as store, evaluation_run(store, params, outputs) as tracked:
        tracked.log_metrics({**metrics, "simulated": outputs.read_metrics("simulate")})
        tracked.attach(outputs.evaluation)
    outputs.write_metrics("evaluate", {"all": summarise(rows), **summarise_held_out(rows)})
    print_scores(scores, rows)


def score_workloads(params: Params, encoder: Embedder, directory: Path) -> tuple[Scores, list[Row]]:
    """Score every workload that has a truth, and write the tables and the plot in `directory`."""
    scores, rows = {}, []
    settings, method = params.evaluation, params.sampling.method
    for name, entry in params.workloads.items():
        if entry.find_truth() is None:
            notice(f"note: {name} has no truth, so it is not scored.")
            continue
        notice(f"Scoring {name}.")
        rivals = [rival for rival in settings.rivals if rival != method]
        scores[name] = _fresh(params, entry, encoder, [method], settings.seeds)
        scores[name] |= _fresh(params, entry, encoder, rivals, settings.rival_seeds)
        rows += [
            Row(name, entry.split, planned_on, scored_on, one.error_percent, one.speedup)
            for planned_on, scored_on, one in _generations(params, entry, encoder, scores[name][method])
        ]
    note = f"Means over {settings.seeds} seeds for {method}, and {settings.rival_seeds} for the others."
    write_evaluation(directory, scores, note)
    save_rows(directory / Outputs().table.name, rows)
    return scores, rows


def _fresh(
    params: Params, entry: Entry, encoder: Embedder, methods: list[str], seeds: int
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


def _generations(
    params: Params, entry: Entry, encoder: Embedder, own: Score
) -> Iterator[tuple[str, str, Score]]:
    method, seeds = params.sampling.method, params.evaluation.seeds
    home = Analysed.of(entry, encoder, method)
    yield home.table.gpu.name, home.table.gpu.name, own
    others = entry.elsewhere(params.evaluation.generations)
    plans = list(home.plans(params.sampling, range(seeds))) if others else []
    for generation, other in others.items():
        table, truth = Analysed.of(other, encoder, method).measured()
        try:
            carried = [score(carry(plan, home.table, table, other.traces), truth) for plan in plans]
            yield home.table.gpu.name, generation, mean_score(carried)
        except Mismatch as mismatch:
            notice(f"note: {mismatch.located_cause}")
        yield generation, generation, _fresh(params, other, encoder, [method], seeds)[method]


def _by_method(scores: Mapping[str, Mapping[str, Score]]) -> dict[str, dict[str, float]]:
    methods = dict.fromkeys(method for own in scores.values() for method in own)
    return {method: headline(overall([own[method] for own in scores.values()])) for method in methods}


def all_metrics(scores: Scores, rows: list[Row]) -> dict[str, object]:
    return {
        "all": summarise(rows),
        **summarise_held_out(rows),
        "methods": _by_method(scores),
        "workloads": {name: summarise([row for row in rows if row.workload == name]) for name in scores},
    }


def print_scores(scores: Scores, rows: list[Row]) -> None:
    lines = (
        [method + "*" * METHODS[method].needs_times, f"{one['error_percent']:.2f}%", f"{one['speedup']:.1f}×"]
        for method, one in _by_method(scores).items()
    )
    print_table(["method", "mean error", "geometric mean speedup"], lines)
    print("* Looks at measured times when it chooses.")
    print(SPEEDUP_NOTE)
    for name, own in scores.items():
        if (first := next(iter(own.values()))).partial:
            print(printable(f"{name}: {partial_warning(first.scored_launches, first.launch_count)}"))
    print()
    print_rows(rows)
