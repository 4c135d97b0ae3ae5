"""The profile formats that we read.

A format is a module with a `FORMAT`, of one of the classes in `containers`, and a line in `FORMATS`. Its
reader returns the kernel launches in the order in which the host made them. What holds for every format,
such as that a time of zero is no measurement, is left to `profiles.reader`.
"""

from gcl_sampler.profiles.formats import (
    kernel_summary,
    nsight_compute,
    nsight_compute_summary,
    nsight_systems_csv,
    nsight_systems_sqlite,
    nvprof,
    pytorch,
    rocprof_csv,
    rocprof_sqlite,
)
from gcl_sampler.profiles.formats.containers import ProfileFormat

FORMATS: tuple[ProfileFormat, ...] = (
    nsight_compute.FORMAT,
    nsight_compute_summary.FORMAT,
    nsight_systems_csv.FORMAT,
    nsight_systems_sqlite.FORMAT,
    nvprof.FORMAT,
    rocprof_csv.FORMAT,
    rocprof_sqlite.FORMAT,
    pytorch.FORMAT,
    kernel_summary.FORMAT,
)
