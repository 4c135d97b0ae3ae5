"""The table that the pipeline ends with: error and speedup for each program and generation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from statistics import fmean, geometric_mean

from gcl_sampler.pipeline.outputs import Outputs
from gcl_sampler.support.console import print_table
from gcl_sampler.support.tables import read_table, write_table


@dataclass(frozen=True)
class GenerationScore:
    """Plans made on one generation's traces, scored against the truth of that one or another."""

    workload: str
    split: str
    planned_on: str
    scored_on: str
    error_percent: float
    speedup: float

    @property
    def column(self) -> str:
        carried = self.planned_on != self.scored_on
        return f"{self.planned_on} on {self.scored_on}" if carried else self.scored_on


END_TO_END_FILE = "end_to_end.csv"
END_TO_END_COLUMNS = ["workload", "error_percent"]
_COLUMNS = [field.name for field in fields(GenerationScore)]


def save_rows(path: Path, rows: Iterable[GenerationScore]) -> None:
    write_table(path, _COLUMNS, map(astuple, rows))


def load_rows(path: Path) -> list[GenerationScore]:
    table = read_table(path, lambda columns: columns == _COLUMNS, ", ".join(_COLUMNS))
    return [
        GenerationScore(
            row.cells[0], row.cells[1], row.cells[2], row.cells[3], table.number(row, 4), table.number(row, 5)
        )
        for row in table.rows
    ]


def column_means(
    rows: Sequence[GenerationScore], mean_speedup: Callable[[Iterable[float]], float] = geometric_mean
) -> dict[str, dict[str, float]]:
    """Each column's mean error and mean speedup."""
    return {
        column: {
            "error_percent": fmean(row.error_percent for row in rows if row.column == column),
            "speedup": mean_speedup(row.speedup for row in rows if row.column == column),
        }
        for column in dict.fromkeys(row.column for row in rows)
    }


def held_out_means(rows: Sequence[GenerationScore]) -> dict[str, dict[str, dict[str, float]]]:
    """A summary of each split that training never reads. It is empty where the split has no workloads."""
    return {
        split: column_means([row for row in rows if row.split == split]) for split in ("validation", "test")
    }


def print_rows(rows: Sequence[GenerationScore]) -> None:
    columns = list(column_means(rows))
    lines = {
        (name, split): column_means([row for row in rows if row.workload == name])
        for name, split in dict.fromkeys((row.workload, row.split) for row in rows)
    }
    lines["mean", "all"] = column_means(rows, fmean)
    lines["geometric mean", "all"] = column_means(rows)
    for split, summary in held_out_means(rows).items():
        lines["geometric mean", split] = summary
    cell = "{error_percent:.2f}% {speedup:6.1f}×"
    print_table(
        ["program", "split", *columns],
        (
            [*label, *(cell.format(**cells[column]) if column in cells else "-" for column in columns)]
            for label, cells in lines.items()
            if cells
        ),
        text_columns=2,
    )
    print("Error and speedup against the truth, over seeds. `A on B` is A's plan carried to B unchanged;")
    print("the other columns are fresh plans. Errors are always averaged arithmetically.")


def print_evaluation(outputs: Outputs) -> None:
    """What the pipeline ends with: the sampling errors and the end-to-end error."""
    print_rows(load_rows(outputs.table))
    wanted = ", ".join(END_TO_END_COLUMNS)
    table = read_table(outputs.evaluation / END_TO_END_FILE, END_TO_END_COLUMNS.__eq__, wanted)
    if errors := [table.number(row, 1) for row in table.rows]:
        print(f"\nEnd to end, with the samples really simulated, the mean error is {fmean(errors):.2f}%.")
        print("That adds the difference between the pipeline's simulator and the truth's.")
