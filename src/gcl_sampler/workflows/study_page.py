"""Write a study's page and its figure."""

from collections.abc import Collection
from pathlib import Path

from gcl_sampler.report.design_study import is_study_figure, render_study_figure, render_study_page
from gcl_sampler.studies.result import StudyResult
from gcl_sampler.support.files import atomic_write
from gcl_sampler.support.outputs import check_output, is_page

PAGE_FILE = "study.html"
FIGURE_FILE = "study.svg"


def check_study_page_output(directory: Path, inputs: Collection[Path] = ()) -> None:
    check_output(directory / PAGE_FILE, is_page, inputs)
    check_output(directory / FIGURE_FILE, is_study_figure, inputs)


def write_study_page(result: StudyResult, directory: Path, output: Path | None = None) -> list[Path]:
    """Write the page and the figure into the directory, or only the page to `output`. Returns the files."""
    contents = {output or directory / PAGE_FILE: render_study_page(result)}
    if output is None:
        check_study_page_output(directory)
        contents[directory / FIGURE_FILE] = render_study_figure(result).encode()
    else:
        check_output(output, is_page)
    for path, content in contents.items():
        with atomic_write(path, "wb") as file:
            file.write(content)
    return list(contents)
