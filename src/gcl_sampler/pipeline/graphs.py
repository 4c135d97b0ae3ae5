"""Stage: one workload's HRG dataset."""

from gcl_sampler.gpu import resolve_gpu
from gcl_sampler.graphs.collect import collect
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params, WorkloadEntry
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.survey import default_gpu


def run(params: Params, outputs: Outputs, name: str) -> None:
    if name not in params.workloads:
        raise InputError(
            f"no workload is named {name!r}.", hint="Add it in conf/workloads/ and run `make params`."
        )
    dataset_of(params, name, params.workloads[name]).save(outputs.dataset(params, name))


def dataset_of(params: Params, name: str, entry: WorkloadEntry) -> Dataset:
    workload = open_workload(entry.traces)
    return collect(
        name, workload, params.graph, resolve_gpu(entry.gpu) if entry.gpu else default_gpu(workload)
    )
