"""Where the stages write. dvc.yaml names the same places."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcl_sampler.pipeline.params import Params, Split
from gcl_sampler.support.files import atomic_write

if TYPE_CHECKING:
    from gcl_sampler.graphs.dataset import Dataset

GENERATIONS_FILE = "generations.csv"


@dataclass(frozen=True)
class Outputs:
    root: Path = Path("outputs")
    graphs: Path = Path("outputs/graphs")  # apart from the root, so that a sweep's runs can share it

    def dataset(self, params: Params, name: str) -> Path:
        # Training depends on two of the splits' directories, and so cannot see a test workload.
        return self.graphs / params.workloads[name].split / f"{name}.npz"

    @property
    def labels(self) -> Path:
        return self.graphs.with_name("labels")

    @property
    def examples(self) -> Path:
        """The datasets of the generated kernels, and of the workloads' traces for other generations."""
        return self.graphs.with_name("examples")

    def datasets(self, params: Params, split: Split) -> list["Dataset"]:
        # Imported here, so that only the stages that read graphs depend on their code.
        from gcl_sampler.graphs.dataset import Dataset

        return [Dataset.load(self.dataset(params, name)) for name in sorted(params.of_split(split))]

    @property
    def weights(self) -> Path:
        return self.root / "weights.npz"

    @property
    def exported(self) -> Path:
        """The encoder before it gets the sampler's constants."""
        return self.root / "exported.onnx"

    @property
    def encoder(self) -> Path:
        return self.root / "encoder.onnx"

    @property
    def run_record(self) -> Path:
        """What MLflow was told of the training, for later stages and for other clones."""
        return self.root / "run.json"

    @property
    def plans(self) -> Path:
        return self.root / "plans"

    @property
    def simulated(self) -> Path:
        return self.root / "simulated"

    @property
    def evaluation(self) -> Path:
        return self.root / "evaluation"

    @property
    def table(self) -> Path:
        return self.evaluation / GENERATIONS_FILE

    @property
    def study(self) -> Path:
        return self.root / "study"

    def checkpoints(self, key: str) -> Path:
        return self.root / "checkpoints" / key

    def plot(self, name: str) -> Path:
        return self.root / "plots" / f"{name}.csv"

    def write_metrics(self, stage: str, metrics: dict[str, Any]) -> None:
        _write_json(self._metrics(stage), metrics)

    def write_headline(self, name: str, figures: dict[str, float]) -> None:
        """The few figures that `dvc metrics show` prints. It gives each a column, so names are short."""
        _write_json(self.root / f"{name}.json", {key: round(value, 2) for key, value in figures.items()})

    def read_metrics(self, stage: str) -> dict[str, Any]:
        return dict(json.loads(self._metrics(stage).read_text()))

    def _metrics(self, stage: str) -> Path:
        return self.root / "metrics" / f"{stage}.json"


def _write_json(path: Path, document: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(document, indent=2, allow_nan=False) + "\n")
