"""The memory that a whole launch touched, when its trace holds one SM.

One SM's addresses alone make lines that other SMs fetched look cold, and any working set look small. So a
small launch's header lists every SM's lines, and a large launch's are estimated.
"""

import re

import numpy as np

from gcl_sampler.gpu.l2 import Footprint, L2Model, Traffic
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Header

# The value is runs of lines in ascending order, as `gap:count:bits` in hex. A gap counts from the last run's
# end, and the bits are a `Footprint`'s.
FOOTPRINT_KEY = "gcl footprint"
MAX_LINES = 1 << 19

_RUN = re.compile(r"([0-9a-f]{1,15}):([0-9a-f]{1,5}):([0-9a-f]{1,3})", re.IGNORECASE)


def listed_footprint(header: Header, path: str) -> Footprint | None:
    """The whole launch's footprint, or None if the header does not list it."""
    if not header.one_sm or FOOTPRINT_KEY not in header.extra:
        return None
    runs, end, lines = [], 0, 0
    for text in header.extra[FOOTPRINT_KEY].split():
        if not (match := _RUN.fullmatch(text)):
            raise InputError(f"its header's footprint has the unreadable run {text[:40]!r}.", path)
        gap, count, bits = (int(number, 16) for number in match.groups())
        runs.append((end + gap, count, bits))
        end, lines = end + gap + count, lines + count
    if lines > MAX_LINES or end > 1 << 57:
        raise InputError(f"its header's footprint passes the limit of {MAX_LINES:,} lines, or 64 bits.", path)
    return Footprint(np.array(runs, np.uint64).reshape(-1, 3))


def touch_as_whole_launch(l2: L2Model, one_sm: Footprint, scale: float, most_lines: int) -> Traffic:
    """Run a launch through the L2, given one SM's footprint and how many times more the whole launch did.

    Blocks are dealt to the SMs in turn, starting with that one. So each run of lines that it touched is
    extended to stand for the blocks that follow on the other SMs.
    """
    traffic = l2.touch(one_sm)
    first, count, bits = one_sm.runs[np.argsort(one_sm.runs[:, 0])].astype(np.int64).T
    ends = np.maximum.accumulate(first + np.minimum(np.ceil(count * scale), most_lines).astype(np.int64))
    starts = np.maximum(first, np.append(0, ends)[:-1])
    # Only the last lines can still be resident, which bounds the work.
    kept = (ends > starts) & (np.cumsum((ends - starts)[::-1])[::-1] - (ends - starts) < most_lines)
    l2.touch(Footprint(np.column_stack([starts, ends - starts, bits])[kept].astype(np.uint64)))
    return Traffic(*(round(sectors * scale) for sectors in traffic))
