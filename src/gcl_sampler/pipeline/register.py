"""Stage: register the encoder, which becomes champion if it beats the present one on validation."""

from pathlib import Path

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.scoring import overall, validation_scores
from gcl_sampler.pipeline.tracking import training_run
from gcl_sampler.registry import Registry, Score, open_store
from gcl_sampler.support.console import notice


def run(params: Params, outputs: Outputs) -> None:
    def rescore(champion: Path) -> Score:
        return overall(validation_scores(params, load_encoder(champion)).values())

    score = Score(**outputs.read_metrics("validate"))
    with open_store() as store, training_run(store, params, outputs) as tracked:
        version = Registry(store).register(
            outputs.encoder, tracked, score, rescore, params.validation.error_budget_percent
        )
    outputs.write_metrics("register", {"version": version.number, "champion": version.champion})
    notice(f"Version {version.number}. {version.reason}")
