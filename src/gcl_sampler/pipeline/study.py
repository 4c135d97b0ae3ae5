"""Does the learning earn its place? A sweep's encoders and two baselines, all in the same sampler."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from statistics import fmean, geometric_mean

import yaml

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.encoder.baselines import NoEmbedding, OpcodeHistogram
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params, Split
from gcl_sampler.pipeline.scoring import Analysed
from gcl_sampler.registry import open_store
from gcl_sampler.support import defaults
from gcl_sampler.support.console import notice, print_table
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text
from gcl_sampler.support.tables import write_table
from gcl_sampler.workflows.truth import score_method

_NO_EMBEDDING = "no embedding"
_LEAST_ERROR_PERCENT = 1e-6
_MAX_OVERRIDES_BYTES = 1 << 20


@dataclass(frozen=True)
class Trial:
    """One embedder on one workload at one target error, as a mean over the sampler's seeds."""

    embedder: str
    workload: str
    gpu: str
    target_error_percent: float
    error_percent: float
    speedup: float
    coverage: float


def run(params: Params, outputs: Outputs, jobs: Sequence[Path], split: Split) -> None:
    if not params.of_split(split):
        raise InputError(
            f"no workload is in the split {split}.", hint="conf/workloads/ gives each its split."
        )
    embedders: list[tuple[str, Embedder]] = [
        *((_label(job), load_encoder(Outputs(job).encoder)) for job in jobs),
        ("opcode histogram", OpcodeHistogram(outputs.datasets(params, "train"))),
        (_NO_EMBEDDING, NoEmbedding()),
    ]
    trials = [trial for label, embedder in embedders for trial in _trials(params, split, label, embedder)]
    table = outputs.study / f"embedders-{split}.csv"
    write_table(table, [field.name for field in fields(Trial)], map(astuple, trials))
    summary = summarise(trials)
    with open_store() as store, store.run(f"study-{split}") as tracked:
        tracked.log_parameters(params.sections("study"))
        tracked.log_metrics(summary)
        tracked.attach(table)
    row = "{error_percent:.2f}%|{speedup:.1f}×|{coverage:.0%}|{efficiency:.2f}"
    print_table(
        [f"embedder ({split})", "error", "speedup", "held truth", "efficiency"],
        ([label, *row.format(**figures).split("|")] for label, figures in summary.items()),
    )


def _label(job: Path) -> str:
    """The job's overrides."""
    overrides = yaml.safe_load(read_text(job / ".hydra" / "overrides.yaml", _MAX_OVERRIDES_BYTES))
    return " ".join(overrides) or "trained"


def _trials(params: Params, split: Split, label: str, embedder: Embedder) -> Iterator[Trial]:
    notice(f"Scoring {label}.")
    generations = () if split == "train" else params.evaluation.generations
    for name, home in params.of_split(split).items():
        for entry in (home, *home.elsewhere(generations).values()):
            table, truth = Analysed.of(entry, embedder).measured()
            for target in params.study.target_errors_percent:
                one = score_method(table, truth, defaults.METHOD, params.study.seeds_per_target, target)
                yield Trial(
                    label, name, table.gpu.name, target, one.error_percent, one.speedup, one.coverage or 0.0
                )


def summarise(trials: Sequence[Trial]) -> dict[str, dict[str, float]]:
    """Means over workloads and targets: a plan's error is mostly a fixed bias, so one target is too noisy.

    An embedder can buy speedup with error. Under random sampling, speedup / error² stays the same as it
    does, so that ratio compares them. `efficiency` is it as a multiple of the ratio without an embedding.
    """
    summary = {}
    for label in dict.fromkeys(trial.embedder for trial in trials):
        own = [trial for trial in trials if trial.embedder == label]
        summary[label] = {
            "error_percent": fmean(trial.error_percent for trial in own),
            "speedup": geometric_mean(trial.speedup for trial in own),
            "coverage": fmean(trial.coverage for trial in own),
        }
    ratios = {
        label: figures["speedup"] / max(figures["error_percent"], _LEAST_ERROR_PERCENT) ** 2
        for label, figures in summary.items()
    }
    return {
        label: {**summary[label], "efficiency": ratios[label] / ratios[_NO_EMBEDDING]} for label in summary
    }
