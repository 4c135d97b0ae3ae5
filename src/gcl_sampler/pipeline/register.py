"""Stage: register the encoder, which the gate makes the champion or the challenger."""

import csv
from functools import cache
from pathlib import Path

from gcl_sampler.encoder import load_encoder
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.splits import require_disjoint
from gcl_sampler.pipeline.tracking import recorded_run
from gcl_sampler.pipeline.validate import log_validation, score_baselines, score_programs, validation_programs
from gcl_sampler.registry import Registry, TrackedRun, open_tracking_store
from gcl_sampler.registry.gate import GateVerdict, judge_candidate
from gcl_sampler.support.console import notice
from gcl_sampler.support.files import atomic_write, file_digest, text_digest

# DVC cannot see into MLflow. It runs this stage again where this file is missing: in a new clone or store.
RECEIPT = Path("mlruns/registered")


def run(params: Params, outputs: Outputs) -> None:
    # Everything is measured now, because stored figures may rest on other programs or an older sampler.
    programs = validation_programs(params, load_encoder(outputs.encoder))
    scores = score_programs(programs, params)
    baselines = cache(lambda: score_baselines(programs, params))

    def against(champion: tuple[str, Path] | None) -> GateVerdict:
        if champion is None:
            return judge_candidate(scores, None, baselines(), params.validation)
        name, path = champion
        held = score_programs(validation_programs(params, load_encoder(path)), params)
        return judge_candidate(scores, (name, held), baselines(), params.validation)

    grounds = _grounds(params)
    with open_tracking_store() as store:
        registry = Registry(store)
        with recorded_run(store, outputs) as tracked:
            if not (logged := tracked.logged_metrics()):
                _log_curves(tracked, outputs.plot("loss"))
            if not any(name.startswith("validation.") for name in logged):
                log_validation(tracked, scores)
            version = registry.register(outputs.encoder, tracked, against, grounds)
    outputs.write_metrics("register", {"version": version.number, "champion": version.champion})
    with atomic_write(RECEIPT) as file:
        file.write(f"{version.digest}\n")
    notice(" ".join([f"Version {version.number}", *(f"@{alias}" for alias in version.aliases)]) + ".")
    notice(version.reason)


def _grounds(params: Params) -> str:
    """A digest of what the gate judges on."""
    digests = require_disjoint(params)
    programs = [
        (digests[name], entry.gpu, (truth := entry.find_truth()) and file_digest(truth))
        for name, entry in sorted(params.of_split("validation").items())
    ]
    return text_digest(params.validation, *programs)


def _log_curves(run: TrackedRun, path: Path) -> None:
    """Log the training curves from their file, for a training that another clone logged in its own store."""
    for row in csv.DictReader(path.read_text().splitlines()):
        step = int(row.pop("step"))
        run.log_metrics({name: float(cell) for name, cell in row.items() if cell}, step)
