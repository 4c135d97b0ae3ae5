"""The evaluate stage's comparison in full: every method over the study's seeds."""

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.evaluate import all_metrics, print_scores, score_workloads
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.tracking import evaluation_run
from gcl_sampler.registry import open_store


def run(params: Params, outputs: Outputs) -> None:
    seeds = dict.fromkeys(("seeds", "rival_seeds"), params.study.seeds)
    params = params.model_copy(update={"evaluation": params.evaluation.model_copy(update=seeds)})
    scores, rows = score_workloads(params, load_encoder(outputs.encoder), outputs.study / "methods")
    with open_store() as store, evaluation_run(store, params, outputs) as tracked:
        tracked.log_metrics(all_metrics(scores, rows))
        tracked.attach(outputs.study / "methods")
    print_scores(scores, rows)
