"""Score every method as the evaluate stage does, but over `study.seeds` seeds each."""

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.evaluate import by_method, print_scores, score_workloads
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.table import print_rows
from gcl_sampler.pipeline.tracking import evaluation_run


def run(params: Params, outputs: Outputs) -> None:
    seeds = dict.fromkeys(("seeds", "rival_seeds"), params.study.seeds)
    params = params.model_copy(update={"evaluation": params.evaluation.model_copy(update=seeds)})
    scores, rows = score_workloads(params, load_encoder(outputs.encoder), outputs.study / "methods")
    with evaluation_run(params, outputs) as tracked:
        tracked.log_metrics(by_method(scores)[params.sampling.method])
        tracked.attach(outputs.study / "methods")
    print_scores(scores)
    print()
    print_rows(rows)
