"""One program's counters on each of several designs, and the file that holds them."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.random_designs import Variant
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version
from gcl_sampler.teacher.kernels import generated_workload
from gcl_sampler.traces import Workload, open_workload

LABELS_VERSION = 1


@dataclass(frozen=True)
class Lesson:
    """A program, and the designs to simulate it on. `source` is its traces, or a generated one's seed."""

    name: str
    split: str
    source: Path | int
    designs: tuple[Variant, ...]

    def workload(self) -> Workload:
        return generated_workload(self.source) if isinstance(self.source, int) else open_workload(self.source)


@dataclass(frozen=True, eq=False)
class Labels(Lesson):
    """`counters[column][d, n - 1]` is that column of results.csv for launch n on design d.

    The launches ran in order from a cold start, with the L2 carried over and no launch latency.
    `digest` is of all that decided the counters, and tells whether the file is still up to date.
    """

    counters: Mapping[str, NDArray[np.float64]]
    digest: str

    @property
    def cycles(self) -> NDArray[np.float64]:
        return self.counters["cycles"]

    def save(self, path: Path) -> None:
        description = {
            "format_version": LABELS_VERSION,
            "name": self.name,
            "split": self.split,
            "source": self.source if isinstance(self.source, int) else str(self.source),
            "designs": [[design.name, design.preset.name, design.changes] for design in self.designs],
            "columns": list(self.counters),
            "digest": self.digest,
        }
        with atomic_write(path, "wb") as file:
            np.savez_compressed(
                file,
                description=np.frombuffer(json.dumps(description).encode(), np.uint8),
                counters=np.stack(list(self.counters.values())),
            )

    @classmethod
    def load(cls, path: Path) -> "Labels":
        hint = "Label the program again."
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                description = json.loads(stored["description"].tobytes())
                require_version(description["format_version"], LABELS_VERSION, "a file of labels", path)
                source, designs = description["source"], description["designs"]
                return cls(
                    name=description["name"],
                    split=description["split"],
                    source=source if isinstance(source, int) else Path(source),
                    designs=tuple(Variant(name, PRESETS[base], changes) for name, base, changes in designs),
                    counters=dict(zip(description["columns"], stored["counters"], strict=True)),
                    digest=description["digest"],
                )
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror or error}.", path, hint=hint) from error
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError("is damaged, or is not a file of labels.", path, hint=hint) from error


def read_labels(directory: Path) -> Iterator[Labels]:
    """The labels of every program in a directory, by name."""
    return map(Labels.load, sorted(directory.glob("*.npz")))
