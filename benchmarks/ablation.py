"""Does the RGCN earn its place? The same head, inputs and data, on four embeddings and several seeds.

It reads the outputs of the pipeline's stages up to `examples`, so run those first with the same overrides.
Trained weights are kept under outputs/ablation, so scoring another split trains nothing again.
"""

import argparse
import shutil
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from benchmarks.scored_programs import add_split_option, scored_programs
from benchmarks.tables import publish_table
from gcl_sampler.encoder.inputs import NO_TOKEN, Vocabulary
from gcl_sampler.encoder.prediction import spread
from gcl_sampler.graphs import FoldedGraph, fold
from gcl_sampler.graphs.dataset import Dataset
from gcl_sampler.graphs.graph import Column, Kind
from gcl_sampler.pipeline.compose import composed_params
from gcl_sampler.pipeline.graphs import dataset_of
from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.pipeline.params import Params
from gcl_sampler.pipeline.programs import load_programs, traced_program
from gcl_sampler.pipeline.train import training_key
from gcl_sampler.support.console import notice
from gcl_sampler.training.batches import FixedEmbedding
from gcl_sampler.training.fit import fit
from gcl_sampler.training.programs import TrainingProgram
from gcl_sampler.training.reference import TorchEncoder
from gcl_sampler.training.weights import Weights

VARIANTS = ("trained RGCN", "untrained RGCN", "opcode histogram", "no embedding")


def opcode_histogram(vocabulary: Vocabulary) -> FixedEmbedding:
    """Each family's, operation's and modifier's share of the instructions. Its root lets rare ones count."""

    def embed(graph: FoldedGraph) -> np.ndarray:
        folded = fold(graph, 1)
        features = folded.features[folded.rounds[0][:, 0]]
        weights = folded.weights * (features[:, Column.KIND] == Kind.INSTRUCTION)
        tokens = vocabulary.node_tokens(graph.opcodes, features)
        shares = np.bincount(
            tokens.ravel(), np.repeat(weights / weights.sum(), tokens.shape[1]), len(vocabulary)
        )
        shares[NO_TOKEN] = 0
        return np.sqrt(shares, dtype=np.float32)

    return embed


class Ablation:
    def __init__(self, params: Params) -> None:
        self.params, self.outputs = params, Outputs()
        self.directory = self.outputs.root / "ablation" / training_key(params, self.outputs)
        self.validation = load_programs(params, self.outputs, "validation")

    @cached_property
    def training(self) -> list[TrainingProgram]:
        return load_programs(self.params, self.outputs, "train")

    def programs(self, split: str) -> list[list[TrainingProgram]]:
        """Each program of the split, on each of its generations."""

        def program(name: str, entry) -> TrainingProgram:
            if not (path := self.directory / f"{name}.npz").exists():
                dataset_of(self.params, name, entry).save(path)
            return traced_program(Dataset.load(path), entry)

        return [
            [program(f"{name}.{generation}", entry) for generation, entry in entries.items()]
            for name, entries in scored_programs(split).items()
        ]

    def trained(self, variant: str, seed: int) -> tuple[TorchEncoder, FixedEmbedding]:
        """The variant's head, and the embedding that it reads."""
        if variant == "trained RGCN":
            encoder = TorchEncoder(self._weights(variant, seed))
            return encoder, encoder.embed_graph
        untrained = self._weights("initial", seed, epochs=0)
        embedding = {
            "untrained RGCN": TorchEncoder(untrained).embed_graph,
            "opcode histogram": opcode_histogram(untrained.vocabulary),
            "no embedding": lambda _graph: np.zeros(1, np.float32),
        }[variant]
        return TorchEncoder(self._weights(variant, seed, embedding)), embedding

    def _weights(
        self, name: str, seed: int, embedding: FixedEmbedding | None = None, **changes: int
    ) -> Weights:
        path = self.directory / f"{name.replace(' ', '-')}-{seed}.npz"
        if not path.exists():
            notice(f"Training: {name}, seed {seed}.")
            model, settings = (
                self.params.model,
                self.params.train.model_copy(update={"seed": seed, **changes}),
            )
            if embedding:
                size = len(embedding(next(iter(self.training[0].dataset.graphs.values()))))
                model = model.model_copy(update={"widths": (*model.widths[:-1], size)})
            checkpoints = path.with_suffix("")
            fit(self.training, self.validation, model, settings, checkpoints, fixed_embedding=embedding)[
                0
            ].save(path)
            shutil.rmtree(checkpoints, ignore_errors=True)
        return Weights.load(path)


def predicted_and_true(
    program: TrainingProgram, encoder: TorchEncoder, embed: FixedEmbedding
) -> tuple[np.ndarray, np.ndarray]:
    """Cycles, as [designs, launches]."""
    dataset = program.dataset
    embeddings = np.array([embed(graph.without_values()) for graph in dataset.graphs.values()])
    behaviour = np.searchsorted(list(dataset.graphs), dataset.graph_keys)
    predicted = [
        encoder.predict(dataset.counts, embeddings, behaviour, one.design).cycles for one in program.labels
    ]
    return np.array(predicted), np.array([one.cycles[dataset.launches - 1] for one in program.labels])


def score(
    programs: Sequence[Sequence[TrainingProgram]], generated: Sequence[TrainingProgram], *trained
) -> list[float]:
    """The median and the mean spread of the programs, and the mean error on the generated kernels."""
    spreads = [
        np.mean([spread(*(cycles[0] for cycles in predicted_and_true(one, *trained))) for one in generations])
        for generations in programs
    ]
    errors = [np.abs(np.log(np.divide(*predicted_and_true(one, *trained)))).mean() for one in generated]
    return [np.median(spreads), np.mean(spreads), np.mean(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_split_option(parser)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("overrides", nargs="*", help="of conf/, such as experiment=release")
    options = parser.parse_args()
    ablation = Ablation(composed_params(options.overrides))
    programs = ablation.programs(options.split)
    generated = [program for program in ablation.validation if program.generated]
    rows = []
    for variant in VARIANTS:
        scores = np.array(
            [score(programs, generated, *ablation.trained(variant, seed)) for seed in range(options.seeds)]
        )
        rows.append(
            [variant, *(f"{one.mean():.1%} ({one.min():.1%} to {one.max():.1%})" for one in scores.T)]
        )
        notice(": ".join(rows[-1]))
    settings = ablation.params.train
    caption = f"""The same head, inputs and data on four embeddings, each trained for
        {settings.epochs * settings.steps_per_epoch:,} steps: the mean and the range over {options.seeds}
        seeds. Spreads are of predicted against Accel-Sim's cycles within the {len(programs)} {options.split}
        programs, on emulated traces. The last column is the mean of |log(predicted / true)| against the
        built-in model, on {len(generated)} generated kernels that training did not see."""
    columns = ["Embedding", "Median spread", "Mean spread", "Error on generated kernels"]
    publish_table(f"ablation_{options.split}", caption, columns, rows)


if __name__ == "__main__":
    main()
