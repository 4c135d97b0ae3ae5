"""Stage: the HRG datasets of the generated kernels, and of the workloads' traces for other generations."""

import shutil

from gcl_sampler.graphs.collect import collect
from gcl_sampler.pipeline.graphs import dataset_of
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.teacher.labels import read_labels


def run(params: Params, outputs: Outputs) -> None:
    shutil.rmtree(outputs.examples, ignore_errors=True)
    outputs.examples.mkdir(parents=True)
    for labels in read_labels(outputs.labels):
        if isinstance(labels.source, int):
            dataset = collect(
                labels.name, labels.workload(), params.graph, labels.designs[0].machine.gpu, jobs=1
            )
            dataset.save(outputs.examples / f"{labels.name}.npz")
    for name, entry in params.other_generations().items():
        if entry.split != "test":
            dataset_of(params, name, entry).save(outputs.examples / f"{name}.npz")
