"""Tell a profile's format from its content, and read it."""

import re
from collections.abc import Callable
from pathlib import Path

from gcl_sampler.profiles import nsight_compute, nsight_systems, rocprof
from gcl_sampler.profiles.profile import Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import decode_text
from gcl_sampler.support.tables import Table, column_key, read_table

_FORMATS: tuple[tuple[Callable[[list[str]], bool], Callable[[Table], Profile]], ...] = (
    (nsight_compute.is_long_header, nsight_compute.read_long),
    (nsight_compute.is_wide_header, nsight_compute.read_wide),
    (nsight_systems.is_header, nsight_systems.read_csv),
    (rocprof.is_header, rocprof.read),
)
_EXPECTED = "the per-launch columns of Nsight Compute, Nsight Systems (cuda_gpu_trace) or rocprof"
_EXPORT_COMMANDS = {
    ".ncu-rep": "ncu --import FILE --csv --page raw > profile.csv",
    ".nsys-rep": "nsys export --type sqlite FILE",
    ".qdrep": "nsys export --type sqlite FILE",
}
_SQLITE_MAGIC = b"SQLite format 3\0"
_SNIFFED_BYTES = 4 << 20


def is_profile(path: Path) -> bool:
    """Whether this comes from a profiler, as opposed to being our own results or anything else."""
    try:
        head = _head(path, _SNIFFED_BYTES)
        if head.startswith(_SQLITE_MAGIC) or path.suffix in _EXPORT_COMMANDS:
            return True
        lines = decode_text(head, path).splitlines()
    except InputError:
        return False
    headers = (line for line in lines if "name" in line.lower())
    return any(_is_header([column_key(title) for title in re.split(r"[,;\t|]", line)]) for line in headers)


def read_profile(path: Path) -> Profile:
    """Read an export of Nsight Compute, Nsight Systems or rocprof."""
    if _head(path, len(_SQLITE_MAGIC)) == _SQLITE_MAGIC:
        profile = nsight_systems.read_sqlite(path)
    elif command := _EXPORT_COMMANDS.get(path.suffix):
        raise InputError("is the profiler's own report, not an export.", path, hint=f"Run: {command}")
    else:
        table = read_table(path, _is_header, _EXPECTED)
        profile = next(read for matches, read in _FORMATS if matches(table.columns))(table)
    if not len(profile):
        raise InputError("holds no kernel launches.", path)
    return profile


def _is_header(columns: list[str]) -> bool:
    return any(matches(columns) for matches, _ in _FORMATS)


def _head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", path) from error
