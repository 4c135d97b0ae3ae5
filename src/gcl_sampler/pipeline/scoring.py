"""What the stages that judge an encoder have in common."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from gcl_sampler import registry
from gcl_sampler.encoder import Embedder
from gcl_sampler.pipeline.params import Entry, Params, SamplingParams
from gcl_sampler.plans import LaunchTable, Plan, Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling import Score, Settings, make_plan
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.evaluate import load_truth, score_method


@dataclass(frozen=True)
class Analysed:
    entry: Entry
    table: LaunchTable

    @classmethod
    def of(cls, entry: Entry, encoder: Embedder, method: str = defaults.METHOD) -> "Analysed":
        use_values = find_method(method).uses_values
        return cls(entry, analyse(open_workload(entry.traces), encoder, entry.gpu, use_values=use_values))

    def measured(self) -> tuple[LaunchTable, Results]:
        """The launches that have a truth, and that truth."""
        if (path := self.entry.find_truth()) is None:
            hint = "Give its entry in conf/workloads/ a `truth`, and run `make params`."
            raise InputError("has no truth beside it.", self.entry.traces, hint=hint)
        truth, unmeasured = load_truth(path, self.table)
        return self.table.without(unmeasured), truth

    def plans(self, sampling: SamplingParams, seeds: Collection[int]) -> Iterator[Plan]:
        table, times = self.table, None
        if find_method(sampling.method).needs_times:
            table, truth = self.measured()
            times = truth.take(table.launches)[CYCLES]
        for seed in seeds:
            settings = Settings(seed, sampling.target_error, times)
            yield make_plan(table, self.entry.traces, sampling.method, settings)


def validation_scores(params: Params, encoder: Embedder) -> dict[str, Score]:
    """With the default sampler, so that trying other sampling parameters moves no champion."""
    return {
        name: score_method(*Analysed.of(entry, encoder).measured(), defaults.METHOD, params.validation.seeds)
        for name, entry in params.of_split("validation").items()
    }


def overall(scores: Collection[Score]) -> registry.Score:
    return registry.Score(
        fmean(score.error_percent for score in scores), geometric_mean(score.speedup for score in scores)
    )


def headline(score: Score | registry.Score) -> dict[str, float]:
    return {"error_percent": score.error_percent, "speedup": score.speedup}
