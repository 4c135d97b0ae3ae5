"""The names of staged samples and primers, and the plan's kernel list that is made of them."""

import re

# Accel-Sim takes only list lines that start with `kernel`.
REDUCED_DIRECTORY = "kernels"

_STAGED_NAME = re.compile(r"kernel-(sample|primer)-(\d{1,12})\.traceg(?:\.xz)?")


def sample_name(launch: int) -> str:
    return f"kernel-sample-{launch}.traceg"


def primer_name(launch: int) -> str:
    return f"kernel-primer-{launch}.traceg"


def parse_name(name: str) -> tuple[str, int] | None:
    """`sample` or `primer`, and the launch; None for a name that is not ours."""
    match = _STAGED_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def is_reduced_list(text: str) -> bool:
    """Whether a kernel list is a plan's: it names only samples and primers, and so is not the program."""
    entries = (line[0].rpartition("/") for line in re.finditer(r"\S+", text))
    ours = (place == REDUCED_DIRECTORY and parse_name(name) for place, _, name in entries)
    return bool(text.strip()) and all(ours)
