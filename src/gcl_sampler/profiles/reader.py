"""Tell a profile's format from its content, read it, and apply the rules that hold for every format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gcl_sampler.profiles.formats import FORMATS, named_results
from gcl_sampler.profiles.formats.containers import PossibleProfile, ProfileFormat
from gcl_sampler.profiles.profile import TIME_NS, Profile, time_metric
from gcl_sampler.support.errors import InputError

_EXPORT_COMMANDS = {
    ".ncu-rep": "ncu --import FILE --csv --page raw > profile.csv",
    ".nsys-rep": "nsys export --type sqlite FILE",
    ".qdrep": "nsys export --type sqlite FILE",
    ".nvvp": "nvprof --import-profile FILE --csv --print-gpu-trace --log-file profile.csv",
    ".nvprof": "nvprof --import-profile FILE --csv --print-gpu-trace --log-file profile.csv",
}
_PER_LAUNCH_ADVICE = (
    "Only `compare` takes a summary. Export each launch, with `nsys export --type sqlite`, "
    "`rocprofv3 --kernel-trace` or `nvprof --csv --print-gpu-trace`."
)
# AMD's runtime makes copies and fills by launching kernels of its own.
_RUNTIME_KERNEL_PREFIX = "__amd_rocclr_"


def is_profile(path: Path, *, allow_results: bool = False) -> bool:
    """Whether this comes from a profiler, or with `allow_results` is a results file that names kernels."""
    candidate = PossibleProfile(path)
    try:
        if path.suffix in _EXPORT_COMMANDS and path.is_file():
            return True
        return candidate.is_database or _format_of(candidate, allow_results) is not None
    except InputError:
        return False


def read_profile(path: Path, *, allow_summary: bool = False, allow_results: bool = False) -> Profile:
    """Read a profiler's export, of any format in `FORMATS`, in time proportional to its size.

    A summary by kernel is refused unless the caller can do without single launches.
    """
    profile = _recognise(path, allow_results).read(path)
    if profile.calls is not None and not allow_summary:
        cause = "is a summary by kernel, and this command needs single launches."
        raise InputError(cause, path, hint=_PER_LAUNCH_ADVICE)
    if not all(isinstance(name, str) and name for name in profile.names):
        raise InputError("has a kernel without a name.", path)
    is_copy = np.array([name.startswith(_RUNTIME_KERNEL_PREFIX) for name in profile.names], bool)
    if is_copy.all():
        raise InputError("holds no kernel launches.", path)
    return _with_checked_times(profile.take(np.flatnonzero(~is_copy)) if is_copy.any() else profile)


def _format_of(candidate: PossibleProfile, allow_results: bool) -> ProfileFormat | None:
    formats = (*FORMATS, named_results.FORMAT) if allow_results else FORMATS
    return next((known for known in formats if known.recognises(candidate)), None)


def _recognise(path: Path, allow_results: bool) -> ProfileFormat:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError("is a pipe or a device, and a profile must be a file.", path)
    if path.is_file() and (command := _EXPORT_COMMANDS.get(path.suffix)):
        raise InputError("is the profiler's own report, not an export.", path, hint=f"Run: {command}")
    candidate = PossibleProfile(path)
    if found := _format_of(candidate, allow_results):
        return found
    hint = f"These are read: {'; '.join(known.name for known in FORMATS)}."
    if candidate.is_database or candidate.is_json:
        container = "an SQLite database" if candidate.is_database else "JSON"
        raise InputError(f"is {container}, but not a profile of a known format.", path, hint=hint)
    if not candidate.text.strip():
        raise InputError("is empty.", path, 1)
    raise InputError("has no header row with the columns of a known profile format.", path, 1, hint)


def _with_checked_times(profile: Profile) -> Profile:
    """Refuse negative times, and drop zeros, which a profiler writes for launches it failed to measure."""
    if TIME_NS not in profile.metrics:
        return profile
    times = profile.values(TIME_NS)
    if (times < 0).any():
        launch = int(np.argmax(times < 0)) + 1
        raise InputError(f"launch {launch:,} ends before it starts.", profile.path)
    return replace(
        profile, metrics={**profile.metrics, TIME_NS: time_metric(np.where(times == 0, np.nan, times))}
    )
