"""Stage: write the ONNX encoder, and check it against torch."""

from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.training.export import export
from gcl_sampler.training.weights import Weights


def run(params: Params, outputs: Outputs) -> None:
    difference = export(Weights.load(outputs.weights), outputs.datasets(params, "train"), outputs.exported)
    outputs.write_metrics("export", {"difference_from_torch": difference})
