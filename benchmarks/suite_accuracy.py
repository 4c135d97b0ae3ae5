"""The tables of docs/suite.md: every method's error and speedup on programs of real size.

    python -m benchmarks.suite_accuracy [--split SPLIT ...] [--outside DIRECTORY] [--seeds N]

Run `make suite` first. The default splits are train and validation, because the test programs are kept for a
final score. DIRECTORY holds other programs' traces as NAME/ or NAME.tar.xz, each beside NAME.truth.csv.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy import Row, print_table
from gcl_sampler.corpus.suite.catalogue import SPLITS, read_cases
from gcl_sampler.sampling import METHODS
from gcl_sampler.support.defaults import EVALUATION_SEEDS
from gcl_sampler.support.errors import GclError
from gcl_sampler.workflows.evaluate import evaluate

SUITE = Path(__file__).parents[1] / "suite"
TRUTH_SUFFIX = ".truth.csv"


def scored_row(name: str, traces: Path, truth: Path, seeds: int) -> Row:
    scores = evaluate(traces, truth, seeds=seeds)
    launches = scores["gcl"].launch_count
    return Row(f"{name} ({launches:,})", launches, scores)


def suite_rows(split: str, seeds: int) -> Iterator[Row]:
    for case in read_cases(SUITE, design="turing"):
        if case.split != split:
            continue
        if case.traces.is_dir() and case.truth.is_file():
            yield scored_row(case.program, case.traces, case.truth, seeds)
        else:
            print(f"note: {case.program} is left out, because it lacks traces or truth.", file=sys.stderr)


def outside_rows(directory: Path, seeds: int) -> Iterator[Row]:
    for truth in sorted(directory.glob(f"*{TRUTH_SUFFIX}")):
        name = truth.name.removesuffix(TRUTH_SUFFIX)
        archive = directory / f"{name}.tar.xz"
        yield scored_row(name, archive if archive.is_file() else directory / name, truth, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", action="append", choices=SPLITS)
    parser.add_argument("--outside", type=Path, metavar="DIRECTORY", help="score these in place of the suite")
    parser.add_argument("--seeds", type=int, default=EVALUATION_SEEDS)
    options = parser.parse_args()

    splits = options.split or ([] if options.outside else ["train", "validation"])
    groups = {split: list(suite_rows(split, options.seeds)) for split in splits}
    if options.outside:
        groups["outside"] = list(outside_rows(options.outside, options.seeds))
    rows = [row for group in groups.values() for row in group]
    if not rows:
        sys.exit("error: no program has both traces and truth. See --help.")
    print_table(
        "Program (launches)", METHODS, rows, {f"**{name}**": some for name, some in groups.items() if some}
    )


if __name__ == "__main__":
    try:
        main()
    except GclError as error:
        sys.exit(f"error: {error}")
