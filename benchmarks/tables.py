"""Writes the tables of the manual's evaluation page, each with its caption and the command that made it."""

import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from gcl_sampler.support.console import notice, print_table

ROOT = Path(__file__).parents[1]
TABLES = ROOT / "docs/evaluation/tables"
_PAGE_WIDTH = 120


def publish_table(
    name: str,
    caption: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    text_columns: int = 1,
    command: str | None = None,
) -> None:
    """Print a table, and write it to docs/evaluation/tables/NAME.md.

    The first `text_columns` are aligned to the left and the others to the right. `command` defaults to that
    of the running benchmark.
    """
    cells = [[str(cell) for cell in row] for row in rows]
    print_table(columns, cells, text_columns)
    alignments = ["---" if index < text_columns else "--:" for index in range(len(columns))]
    paragraphs = [
        textwrap.fill(" ".join(caption.split()), _PAGE_WIDTH, break_on_hyphens=False),
        "\n".join([_markdown_row(columns), f"|{'|'.join(alignments)}|", *map(_markdown_row, cells)]),
        f"```sh\n{command or _running_command()}\n```",
    ]
    path = TABLES / f"{name}.md"
    path.write_text("\n\n".join(paragraphs) + "\n")
    notice(f"Wrote {path.relative_to(ROOT)}.")


def _markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _running_command() -> str:
    script, *arguments = sys.argv
    return shlex.join(["python", "-m", "benchmarks", Path(script).stem, *map(_portable, arguments)])


def _portable(argument: str) -> str:
    """The argument without this machine's directories: a path outside the checkout keeps its last part."""
    if "=" in argument:
        return "=".join(map(_portable, argument.split("=")))
    if not argument.startswith("/"):
        return argument
    path = Path(argument)
    return str(path.relative_to(ROOT)) if path.is_relative_to(ROOT) else path.name
