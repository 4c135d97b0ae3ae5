"""Stage: one workload's HRG dataset."""

from gcl_sampler.gpu import resolve_gpu
from gcl_sampler.graphs.collect import collect
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload


def run(params: Params, outputs: Outputs, name: str) -> None:
    if name not in params.workloads:
        raise InputError(
            f"no workload is named {name!r}.", hint="Add it in conf/workloads/ and run `make params`."
        )
    entry = params.workloads[name]
    sm_count = resolve_gpu(entry.gpu).sm_count if entry.gpu else None
    collect(name, open_workload(entry.traces), params.graph, sm_count).save(outputs.dataset(params, name))
