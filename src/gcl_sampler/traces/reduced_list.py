"""The names of staged samples and primers, and the plan's kernel list that is made of them."""

import re

# Accel-Sim takes only list lines that start with `kernel`.
REDUCED_DIRECTORY = "kernels"
COPY_COMMAND = "MemcpyHtoD"

_TRACE_NAME = re.compile(r"kernel-[\w.-]{0,200}\.trace[\w.]*")
_STAGED_NAME = re.compile(r"kernel-(sample|primer)-(\d{1,12})\.traceg(?:\.xz)?")


def sample_name(launch: int) -> str:
    return f"kernel-sample-{launch}.traceg"


def primer_name(launch: int) -> str:
    return f"kernel-primer-{launch}.traceg"


def parse_name(name: str) -> tuple[str, int] | None:
    """`sample` or `primer`, and the launch; None for a name that is not ours."""
    match = _STAGED_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def starts_with_staged_trace(text: str) -> bool:
    """Whether a kernel list holds a plan's samples instead of a program, even if it was edited since."""
    first = _TRACE_NAME.search(text)
    return first is not None and parse_name(first[0]) is not None


def is_reduced_list(text: str) -> bool:
    """Whether a kernel list is as a plan writes it, with nothing but samples, primers and their copies."""
    words = (line[0] for line in re.finditer(r"\S+", text))
    entries = [word.rpartition("/") for word in words if not word.startswith(f"{COPY_COMMAND},")]
    return bool(entries) and all(
        place == REDUCED_DIRECTORY and parse_name(name) for place, _, name in entries
    )
