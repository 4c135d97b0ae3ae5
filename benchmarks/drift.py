"""What `deploy` says of workloads without a truth, beside the prediction's error against their truth."""

import argparse

from benchmarks.known_workloads import SETS, add_set_options, chosen_workloads, table_name
from benchmarks.tables import publish_table
from gcl_sampler.encoder import load_encoder
from gcl_sampler.traces import open_workload
from gcl_sampler.workflows.analyse import analyse
from gcl_sampler.workflows.drift import measure_drift
from gcl_sampler.workflows.prediction import MeasuredLaunches

CAPTION = """{set}, analysed for Turing by the released encoder. The advice is what `deploy` gives without a
truth, and the last column is the prediction's error against Accel-Sim's."""
COLUMNS = ["workload", "advice", "novelty", "foreign cycles", "uncertainty", "prediction error"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_set_options(parser)
    options, encoder, rows = parser.parse_args(), load_encoder(), []
    for known in chosen_workloads(options):
        workload = open_workload(known.traces)
        table = analyse(workload, encoder, "turing")
        drift, _ = measure_drift(workload, table, encoder, None)
        error = MeasuredLaunches.load(next(iter(known.truths.values())), table).prediction_error_percent()
        figures = (
            f"{drift.novelty:.2f} {drift.foreign_share:.0%} {drift.uncertainty_percent:.0f}% {error:.1f}%"
        )
        rows.append([known.label, drift.action, *figures.split()])
    publish_table(table_name("drift", options), CAPTION.format(set=SETS[options.set]), COLUMNS, rows, 2)


if __name__ == "__main__":
    main()
