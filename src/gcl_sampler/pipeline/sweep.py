"""`python -m gcl_sampler.pipeline.sweep -m KEY=A,B …`: train, export and validate for each of Hydra's jobs.

Each job is an MLflow run. Nothing is registered, and DVC's outputs are left alone.
"""

from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from gcl_sampler.pipeline import calibrate, examples, export, graphs, label, train, validate
from gcl_sampler.pipeline.compose import CONF, to_params
from gcl_sampler.pipeline.failures import reported
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.support.files import atomic_write, text_digest
from gcl_sampler.support.threads import limit_library_threads

_KEY_FILE = "training.key"
_built: set[Path] = set()


def run_job(params: Params, directory: Path) -> None:
    """Train and validate in `directory`. Weights there from the same settings, data and code are reused."""
    shared = (
        directory.parent / ".data" / text_digest(params.sections("workloads", "label", "graph", "examples"))
    )
    outputs = Outputs(directory, shared / "graphs")
    if shared not in _built:
        label.run(params, outputs)
        for name in params.of_split("train") | params.of_split("validation"):
            graphs.run(params, outputs, name)
        examples.run(params, outputs)
        _built.add(shared)
    key, key_file = train.training_key(params, outputs), directory / _KEY_FILE
    if not key_file.exists() or key_file.read_text() != key:
        key_file.unlink(missing_ok=True)
        train.run(params, outputs)
        export.run(params, outputs)
        with atomic_write(key_file) as file:
            file.write(key)
    calibrate.run(params, outputs)
    validate.run(params, outputs)


def _job(config: DictConfig) -> None:
    with reported():
        run_job(to_params(config), Path(HydraConfig.get().runtime.output_dir))


if __name__ == "__main__":
    limit_library_threads()
    hydra.main(str(CONF.resolve()), "config", version_base=None)(_job)()
