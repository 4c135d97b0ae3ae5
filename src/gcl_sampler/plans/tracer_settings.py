"""Environment settings with which Accel-Sim's own tracer records only a plan's samples.

The settings name no output folder, because the tracers disagree about it: v1.2.0 ignores the variable, the
2024 one crashes unless the folder exists, and later ones make `traces/` inside it. Left alone, all of them
write to ./traces.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gcl_sampler.plans.plan import Plan
from gcl_sampler.support.outputs import head

NEW_TRACER_FILE = "tracer.env"
OLD_TRACER_FILE = "tracer-old.env"
TRACER_FILES = (NEW_TRACER_FILE, OLD_TRACER_FILE)
MAX_LEAD_IN = 1_000_000
# Linux starts no program with a variable of 128 KiB or more.
MAX_RANGE_LENGTH = 120_000

# The files are known as ours by these first lines, so a release that rewords one must still know the old.
_NEW_TITLE = "# For tracers that take a list of launches. Source this, then trace as usual.\n"
_OLD_TITLE = "# Tracers of 2024 and before take one range. Run the program once for each line, after `env`.\n"
_NEW_ADVICE = f"# Tracers that lack this variable would record every launch: see {OLD_TRACER_FILE}.\n"
_OLD_ADVICE = """\
# Each run adds its launches to ./traces and replaces the kernel list there. `simulate --traces traces` needs
# neither the list nor the post-processor. To keep each run's list, rename ./traces after the run.
"""
_CONTEXTS = "# Ids count per context, so each context records all of these. plan.json names the samples.\n"
_JOINED = "# The exact list is too long for a variable, so the closest ranges are joined.\n"

Range = tuple[int, int]


def id_ranges(ids: Iterable[int], lead_in: int = 0) -> list[Range]:
    """The fewest inclusive ranges that hold these ids and the `lead_in` ids before each."""
    ranges: list[Range] = []
    for kernel_id in sorted(set(ids)):
        first = min(kernel_id, max(1, kernel_id - lead_in))
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] >= first - 1 else first, kernel_id))
    return ranges


def spelt(ranges: Iterable[Range]) -> str:
    """As DYNAMIC_KERNEL_RANGE takes them."""
    return " ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def is_tracer_settings(path: Path) -> bool:
    return head(path).startswith((_NEW_TITLE.encode(), _OLD_TITLE.encode()))


def tracer_settings(plan: Plan) -> dict[str, str]:
    """Each file's text. The ids are the tracer's own, which count untraced launches too."""
    ranges = id_ranges((sample.kernel_id for sample in plan.samples), plan.lead_in)
    contexts = _CONTEXTS if len({sample.context for sample in plan.samples}) > 1 else ""
    fitting = _short_enough(ranges)
    new = f"{_NEW_TITLE}{_NEW_ADVICE}{contexts}{_JOINED if fitting != ranges else ''}"
    if plan.profile:
        # The old tracers count through all of a process's contexts, as a profile does.
        ranges, contexts = id_ranges(plan.launches, plan.lead_in), ""
    # The last run goes on to the program's end, so that the stats.csv that stays lists every launch.
    runs = "".join(
        f"DYNAMIC_KERNEL_LIMIT_START={first} DYNAMIC_KERNEL_LIMIT_END={last} "
        f"TERMINATE_UPON_LIMIT={int(last != ranges[-1][1])}\n"
        for first, last in ranges
    )
    return {
        NEW_TRACER_FILE: f'{new}export DYNAMIC_KERNEL_RANGE="{spelt(fitting)}"\n',
        OLD_TRACER_FILE: f"{_OLD_TITLE}{_OLD_ADVICE}{contexts}{runs}",
    }


def _short_enough(ranges: Sequence[Range]) -> list[Range]:
    if len(spelt(ranges)) <= MAX_RANGE_LENGTH:
        return list(ranges)
    room = MAX_RANGE_LENGTH // (2 * len(str(ranges[-1][1])) + 2)
    widest_gaps = sorted(range(1, len(ranges)), key=lambda place: ranges[place - 1][1] - ranges[place][0])
    starts = sorted([0, *widest_gaps[: room - 1]])
    ends = [*starts[1:], len(ranges)]
    return [(ranges[start][0], ranges[end - 1][1]) for start, end in zip(starts, ends, strict=True)]
