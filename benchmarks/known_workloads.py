"""The sets of workloads with Accel-Sim's truth, which the benchmarks of accuracy share."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.tables import ROOT
from gcl_sampler.corpus.suite.catalogue import SPLITS, read_cases

SETS = {
    "corpus": "The bundled corpus's emulated Turing traces",
    "suite": "The large suite's emulated Turing traces",
    "real": "Traces from real GPUs, which served as development data",
    "outside": "Emulated traces of other people's programs, which nothing was trained on",
}
_GENERATIONS = ("turing", "ampere", "ada")


@dataclass(frozen=True)
class KnownWorkload:
    """`truths` are by GPU, with Turing first. `later_traces` are the same program's on later generations."""

    name: str
    split: str
    traces: Path
    truths: dict[str, Path]
    later_traces: dict[str, Path]

    @property
    def label(self) -> str:
        return f"{self.name} ({self.split})" if self.split else self.name


def add_set_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", choices=SETS)
    parser.add_argument(
        "directory",
        nargs="?",
        type=Path,
        help="suite: GENERATION/NAME, by default in suite/traces. real: traces/NAME.tar.xz with "
        "truth/NAME.CONFIG.csv. outside: NAME/ beside NAME.truth.csv.",
    )
    parser.add_argument("--split", action="append", choices=SPLITS, help="Default: train and validation.")
    parser.add_argument("--only", action="append", metavar="NAME", help="Score just these workloads.")


def chosen_workloads(options: argparse.Namespace) -> list[KnownWorkload]:
    if options.directory is None and options.set in ("real", "outside"):
        sys.exit(f"error: the set {options.set} is not bundled, so it needs a directory.")
    read = {"corpus": _corpus, "suite": _suite, "real": _real, "outside": _outside}[options.set]
    splits = ["", *(options.split or ["train", "validation"])]
    workloads = [
        one
        for one in read(options.directory)
        if one.split in splits and one.name in (options.only or [one.name]) and one.traces.exists()
    ]
    if not workloads:
        sys.exit("error: no workload has both traces and truth. See --help.")
    return sorted(workloads, key=lambda one: splits.index(one.split))


def table_name(kind: str, options: argparse.Namespace) -> str:
    return "_".join([kind, options.set, *(options.split or [])])


def _corpus(_: Path | None) -> Iterator[KnownWorkload]:
    data = ROOT / "data"
    for entry in json.loads((data / "corpus.json").read_text())["workloads"]:
        if entry["generation"] == "turing":
            name = entry["program"]
            traces = {generation: data / generation / f"{name}.tar.xz" for generation in _GENERATIONS}
            truths = {generation: data / generation / f"{name}.truth.csv" for generation in _GENERATIONS}
            yield KnownWorkload(name, entry["split"], traces.pop("turing"), truths, traces)


def _suite(directory: Path | None) -> Iterator[KnownWorkload]:
    directory = directory or ROOT / "suite/traces"
    cases = [case for case in read_cases(ROOT / "suite") if case.truth.is_file()]
    for case in cases:
        if case.design == "turing":
            truths = {other.design: other.truth for other in cases if other.program == case.program}
            yield KnownWorkload(case.program, case.split, directory / "turing" / case.program, truths, {})


def _real(directory: Path) -> Iterator[KnownWorkload]:
    for name in sorted({path.name.split(".")[0] for path in directory.glob("truth/*.csv")}):
        truths = {path.suffixes[-2][1:]: path for path in sorted(directory.glob(f"truth/{name}.*.csv"))}
        yield KnownWorkload(name, "", directory / "traces" / f"{name}.tar.xz", truths, {})


def _outside(directory: Path) -> Iterator[KnownWorkload]:
    for truth in sorted(directory.glob("*.truth.csv")):
        name = truth.name.removesuffix(".truth.csv")
        yield KnownWorkload(name, "", directory / name, {"turing": truth}, {})
