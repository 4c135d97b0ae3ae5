"""Environment settings with which Accel-Sim's own tracer records only a plan's samples."""

from collections.abc import Iterable
from pathlib import Path

from gcl_sampler.plans.plan import Plan
from gcl_sampler.support.files import atomic_write

NEW_TRACER_FILE = "tracer.env"
OLD_TRACER_FILE = "tracer-old.env"


def _ranges(ids: Iterable[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for kernel_id in sorted(set(ids)):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == kernel_id - 1 else kernel_id
        ranges.append((first, kernel_id))
    return ranges


def write_tracer_settings(plan: Plan, directory: Path) -> None:
    """The ids are the tracer's own, from the traces' headers: they count untraced launches too."""
    ranges = _ranges(sample.kernel_id for sample in plan.samples)
    caveat = ""
    if len({sample.context for sample in plan.samples}) > 1:
        caveat = "# Ids count per context, so each records all of these. plan.json names the samples.\n"
    with atomic_write(directory / NEW_TRACER_FILE) as file:
        spans = " ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)
        file.write("# For tracers that take a list of launches. Source this, then trace as usual.\n")
        file.write(f'{caveat}export DYNAMIC_KERNEL_RANGE="{spans}"\n')
    with atomic_write(directory / OLD_TRACER_FILE) as file:
        file.write(
            "# Tracers of 2024 and before take one range. Run the program once for each line, after `env`.\n"
        )
        file.write(caveat)
        file.writelines(
            f"DYNAMIC_KERNEL_LIMIT_START={first} DYNAMIC_KERNEL_LIMIT_END={last} "
            f"USER_DEFINED_FOLDERS=1 TRACES_FOLDER=traces-{first}\n"
            for first, last in ranges
        )
