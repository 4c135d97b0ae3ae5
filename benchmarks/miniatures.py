"""How well miniatures stand for long launches in Accel-Sim: alone, between designs and in whole programs.

    python -m benchmarks miniatures launches ACCEL_SIM DIRECTORY TRACES:LAUNCH=TRUTH...
    python -m benchmarks miniatures designs ACCEL_SIM DIRECTORY TRACES:LAUNCH=TRUTH... --design CONFIG...
    python -m benchmarks miniatures programs ACCEL_SIM DIRECTORY PROGRAM... --release PYTHON

TRUTH is the results file of a full run, in which `{}` stands for `baseline` or for a config's name. A PROGRAM
is one of the large suite, and PYTHON an interpreter with release 0.1.0. DIRECTORY keeps every result, so a
second call resumes. long_launches/ has five kernels that nothing was tuned on, and five designs.
"""

import argparse
from pathlib import Path

from benchmarks.miniature_launches import LongLaunch, score_designs, score_launches
from benchmarks.miniature_programs import score_programs


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("accel_sim", type=Path)
    common.add_argument("directory", type=Path)
    common.add_argument("--about", default="", help="a sentence on the workloads, for the caption")
    common.add_argument("--suffix", default="", help="is added to the table's name")
    common.add_argument("--jobs", type=int, default=2)

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tables = parser.add_subparsers(required=True)
    launches, designs, programs = (
        tables.add_parser(name, parents=[common]) for name in ("launches", "designs", "programs")
    )
    launches.add_argument("launches", type=LongLaunch.parse, nargs="+")
    launches.set_defaults(score=score_launches)
    designs.add_argument("launches", type=LongLaunch.parse, nargs="+")
    designs.add_argument("--design", type=Path, nargs="+", required=True)
    designs.set_defaults(score=score_designs)
    programs.add_argument("programs", nargs="+")
    programs.add_argument("--release", type=Path, required=True)
    programs.set_defaults(score=score_programs)

    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    options.score(options)


if __name__ == "__main__":
    main()
