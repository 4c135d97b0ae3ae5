"""A workload as an encoder sees it, for the stages that sample and score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gcl_sampler.encoder import Embedder
from gcl_sampler.pipeline.params import SamplingParams, WorkloadEntry
from gcl_sampler.plans import LaunchTable, Plan, Results
from gcl_sampler.plans.results import CYCLES
from gcl_sampler.sampling import SamplingSettings, make_plans
from gcl_sampler.sampling.methods import find_method
from gcl_sampler.support import defaults
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.prediction import MeasuredLaunches


@dataclass(frozen=True)
class AnalysedWorkload:
    """A workload's entry, and its launches as one encoder embeds and predicts them."""

    entry: WorkloadEntry
    table: LaunchTable

    @classmethod
    def of(cls, entry: WorkloadEntry, encoder: Embedder, method: str = defaults.METHOD) -> "AnalysedWorkload":
        use_values = find_method(method).uses_values
        return cls(entry, analyse(open_workload(entry.traces), encoder, entry.gpu, use_values=use_values))

    def with_truth(self) -> MeasuredLaunches:
        if (path := self.entry.find_truth()) is None:
            hint = "Give its entry in conf/workloads/ a `truth`, and run `make params`."
            raise InputError("has no truth beside it.", self.entry.traces, hint=hint)
        return MeasuredLaunches.load(path, self.table)

    def measured(self) -> tuple[LaunchTable, Results]:
        """The launches that have a truth, and that truth."""
        measured = self.with_truth()
        return measured.table, measured.truth

    def plans(self, sampling: SamplingParams, seeds: Sequence[int]) -> Iterator[Plan]:
        table, times = self.table, None
        if find_method(sampling.method).needs_times:
            table, truth = self.measured()
            times = truth.take(table.launches)[CYCLES]
        settings = SamplingSettings(sampling.seed, sampling.target_error, times)
        return make_plans(table, self.entry.traces, sampling.method, settings, seeds)
