"""Statistics of register values, which travel in one header line that simulators ignore."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

from gcl_sampler.support.errors import InputError
from gcl_sampler.traces.header import Header

# The value is `pc:mean,std,…` entries separated by spaces, with the PC in hex. The key ends in the version.
VALUES_KEY = "gcl values 1"


class ValueStatistics(NamedTuple):
    """The values that one static instruction wrote on the representative SM, as signed 32-bit integers."""

    mean: float
    std: float
    skewness: float
    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float


def with_values(header: Header, statistics: Mapping[int, ValueStatistics]) -> Header:
    """The header with these statistics by PC, kept to two significant digits so that they compress."""
    entries = (f"{pc:x}:" + ",".join(f"{value:.2g}" for value in statistics[pc]) for pc in sorted(statistics))
    return dataclasses.replace(header, extra={**header.extra, VALUES_KEY: " ".join(entries)})


def read_values(header: Header) -> dict[int, ValueStatistics]:
    """The statistics by PC; empty for a stock trace."""
    statistics = {}
    for entry in header.extra.get(VALUES_KEY, "").split():
        pc, _, numbers = entry.partition(":")
        try:
            values = statistics[int(pc, 16)] = ValueStatistics(*map(float, numbers.split(",")))
            if not all(map(math.isfinite, values)):
                raise ValueError(entry)
        except (TypeError, ValueError):
            cause = f"`{VALUES_KEY}` of kernel {header.kernel_id} has the unreadable entry {entry[:60]!r}."
            raise InputError(cause) from None
    return statistics
