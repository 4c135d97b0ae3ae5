"""Stage: sample the validation workloads with the new encoder, and score the plans against their truth."""

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.scoring import headline, overall, validation_scores
from gcl_sampler.pipeline.tracking import training_run
from gcl_sampler.registry import open_store
from gcl_sampler.support.console import notice


def run(params: Params, outputs: Outputs) -> None:
    scores = validation_scores(params, load_encoder(outputs.encoder))
    total = overall(scores.values())
    by_workload = {name: headline(score) for name, score in scores.items()}
    with open_store() as store, training_run(store, params, outputs) as tracked:
        tracked.log_metrics({"validation": {**headline(total), "workloads": by_workload}})
    outputs.write_metrics("validate", headline(total))
    notice(f"Validation: {total}.")
