"""How far the encoder's predicted cycles spread around Accel-Sim's, within each program of a split.

Run `make suite` first, or only the corpus is scored.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.scored_programs import add_split_option, scored_programs
from benchmarks.tables import publish_table
from gcl_sampler.encoder import Encoder, load_encoder
from gcl_sampler.encoder.prediction import spread
from gcl_sampler.pipeline.params import WorkloadEntry
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.prediction import MeasuredLaunches

COLUMNS = ("Spread of the bounds alone", "Spread of the encoder", "Spread it expected", "Its bias")


def score(entry: WorkloadEntry, encoder: Encoder) -> list[float]:
    measured = MeasuredLaunches.load(entry.find_truth(), analyse(open_workload(entry.traces), encoder))
    true, prediction = measured.cycles, measured.table.prediction
    return [
        spread(measured.table.analytic_cycles(), true),
        spread(prediction.cycles, true),
        np.sqrt(np.average(np.square(prediction.deviation), weights=true)),
        measured.bias(prediction.cycles),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_split_option(parser)
    parser.add_argument("--encoder", type=Path, help="an ONNX file, in place of the released encoder")
    options = parser.parse_args()
    encoder = load_encoder(options.encoder)
    programs = scored_programs(options.split)
    scores = {
        name: np.mean([score(entry, encoder) for entry in entries.values()], axis=0)
        for name, entries in programs.items()
    }
    rows = [
        [name, len(programs[name]), *(f"{one:.1%}" for one in spreads), f"{bias:+.1%}"]
        for name, (*spreads, bias) in scores.items()
    ]
    for summary in (np.median, np.mean):
        *spreads, _ = summary(list(scores.values()), axis=0)
        rows.append([f"**{summary.__name__}**", "", *(f"**{one:.1%}**" for one in spreads), ""])
    caption = f"""Predicted against Accel-Sim's cycles on the {options.split} programs, whose traces come
        from our emulator. The spread is the standard deviation of log(predicted / true) over a program's
        launches, and the bias is its mean. Both are weighted by true cycles, and averaged over the program's
        generations."""
    publish_table(f"prediction_{options.split}", caption, ["Program", "Generations", *COLUMNS], rows)


if __name__ == "__main__":
    main()
