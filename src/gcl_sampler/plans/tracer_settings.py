"""Environment settings with which Accel-Sim's own tracer records only a plan's samples."""

from collections.abc import Iterable
from pathlib import Path

from gcl_sampler.plans.plan import Plan
from gcl_sampler.support.outputs import head

NEW_TRACER_FILE = "tracer.env"
OLD_TRACER_FILE = "tracer-old.env"
TRACER_FILES = (NEW_TRACER_FILE, OLD_TRACER_FILE)
# The files are known as ours by these first lines, so a release that rewords one must still know the old.
_NEW_TITLE = "# For tracers that take a list of launches. Source this, then trace as usual.\n"
_OLD_TITLE = "# Tracers of 2024 and before take one range. Run the program once for each line, after `env`.\n"


def _ranges(ids: Iterable[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for kernel_id in sorted(set(ids)):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == kernel_id - 1 else kernel_id
        ranges.append((first, kernel_id))
    return ranges


def is_tracer_settings(path: Path) -> bool:
    return head(path).startswith((_NEW_TITLE.encode(), _OLD_TITLE.encode()))


def tracer_settings(plan: Plan) -> dict[str, str]:
    """Each file's text. The ids are the tracer's own, from the headers: they count untraced launches too."""
    ranges = _ranges(sample.kernel_id for sample in plan.samples)
    caveat = ""
    if len({sample.context for sample in plan.samples}) > 1:
        caveat = "# Ids count per context, so each records all of these. plan.json names the samples.\n"
    spans = " ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)
    runs = "".join(
        f"DYNAMIC_KERNEL_LIMIT_START={first} DYNAMIC_KERNEL_LIMIT_END={last} "
        f"USER_DEFINED_FOLDERS=1 TRACES_FOLDER=traces-{first}\n"
        for first, last in ranges
    )
    return {
        NEW_TRACER_FILE: f'{_NEW_TITLE}{caveat}export DYNAMIC_KERNEL_RANGE="{spans}"\n',
        OLD_TRACER_FILE: f"{_OLD_TITLE}{caveat}{runs}",
    }
