"""Stage: a plan for each workload, by the new encoder."""

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.scoring import AnalysedWorkload
from gcl_sampler.plans import PlanDirectory
from gcl_sampler.support.console import notice


def run(params: Params, outputs: Outputs) -> None:
    encoder = load_encoder(outputs.encoder)
    for name, entry in params.workloads.items():
        analysed = AnalysedWorkload.of(entry, encoder, params.sampling.method)
        (plan,) = analysed.plans(params.sampling, [params.sampling.seed])
        # No reduced kernel list: DVC would copy the traces that it links into its cache.
        PlanDirectory(outputs.plans / name).save_plan(plan, analysed.table)
        notice(f"{name}: {len(plan.samples):,} of {plan.launch_count:,} launches to simulate.")
