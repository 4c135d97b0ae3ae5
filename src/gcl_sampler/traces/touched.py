"""A second pass: whole traces of a plan's samples, each with the memory that was touched before it.

Beside `kernel-N.traceg.xz`, where N is the launch's number in the plan, lies `kernel-N.touched.xz`. That
holds the line `gcl-touched 1 RUNS` and then a `Footprint`'s runs as little-endian 64-bit numbers.
"""

import json
import lzma
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.gpu.l2 import LINE_BYTES, Footprint
from gcl_sampler.support.documents import read_document
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version
from gcl_sampler.traces.storage import read_errors_about

MANIFEST_FILE = "second-pass.json"
MANIFEST_VERSION = 1
TOUCHED_VERSION = 1
MAX_MANIFEST_BYTES = 1 << 26
MAX_HISTORY_BYTES = 1 << 32

_FIRST_LINE = re.compile(rb"gcl-touched (\d{1,9}) (\d{1,18})\n")
_RUN_BYTES = 24
_AGAIN = "Run `gcl-sampler trace --plan PLAN` again."


@dataclass(frozen=True)
class SecondPass:
    """A finished second pass. `history_bytes` is how much touched memory it kept for each sample."""

    path: Path
    history_bytes: int
    directories: Mapping[int, Path]  # by launch

    def trace(self, launch: int) -> Path:
        """The sample's whole trace, which a simulator can read as it is."""
        return self._file(launch, "traceg.xz")

    def history(self, launch: int) -> Footprint:
        """The lines that all SMs touched before the sample, oldest first."""
        return read_touched(self._file(launch, "touched.xz"), self.history_bytes // LINE_BYTES)

    def _file(self, launch: int, suffix: str) -> Path:
        if launch not in self.directories:
            raise InputError(
                f"has no trace of launch {launch:,}, which the plan samples.", self.path, hint=_AGAIN
            )
        path = self.directories[launch] / f"kernel-{launch}.{suffix}"
        if not path.is_file():
            raise InputError("does not exist.", path, hint=_AGAIN)
        return path


def read_touched(path: Path, most_lines: int) -> Footprint:
    with read_errors_about(path), lzma.open(path) as file:
        if not (match := _FIRST_LINE.fullmatch(file.readline(64))):
            raise InputError("is not a record of touched memory.", path)
        require_version(int(match[1]), TOUCHED_VERSION, "a record of touched memory", path)
        size = int(match[2]) * _RUN_BYTES
        data = file.read(min(size, most_lines * _RUN_BYTES) + 1)
    if len(data) != size:
        raise InputError(f"does not hold the {int(match[2]):,} runs that it promises.", path, hint=_AGAIN)
    runs = np.frombuffer(data, "<u8").astype(np.uint64).reshape(-1, 3)
    if runs[:, 1].sum(dtype=np.float64) > most_lines:
        raise InputError(f"holds more than the {most_lines:,} lines that were kept.", path, hint=_AGAIN)
    return Footprint(runs)


def write_manifest(directory: Path, traces_digest: str, history_bytes: int, launches: Iterable[int]) -> None:
    """Mark one rank's directory as holding these samples of the first pass with this digest."""
    manifest = {
        "format_version": MANIFEST_VERSION,
        "traces_digest": traces_digest,
        "history_bytes": history_bytes,
        "launches": sorted(launches),
    }
    with atomic_write(directory / MANIFEST_FILE) as file:
        file.write(json.dumps(manifest) + "\n")


def _manifests(path: Path) -> list[Path]:
    return [*path.glob(MANIFEST_FILE), *sorted(path.glob(f"rank-*/{MANIFEST_FILE}"))] if path.is_dir() else []


def is_second_pass(path: Path) -> bool:
    return bool(_manifests(path))


def open_second_pass(path: Path, traces_digest: str) -> SecondPass:
    """Open a finished second pass, and refuse one that was not recorded for the plan's `traces_digest`."""
    directories: dict[int, Path] = {}
    kept = []
    for manifest in _manifests(path):
        digest, history_bytes, launches = _read_manifest(manifest)
        if digest != traces_digest:
            raise InputError("was recorded for a plan of other traces.", manifest, hint=_AGAIN)
        kept.append(history_bytes)
        directories.update(dict.fromkeys(launches, manifest.parent))
    if not kept:
        raise InputError(f"is not a finished second pass: it has no {MANIFEST_FILE}.", path, hint=_AGAIN)
    if len(set(kept)) > 1:
        raise InputError("holds ranks that were recorded for different L2 sizes.", path, hint=_AGAIN)
    return SecondPass(path, kept[0], directories)


def _read_manifest(path: Path) -> tuple[str, int, list[int]]:
    match read_document(path, "a second pass's manifest", MANIFEST_VERSION, MAX_MANIFEST_BYTES):
        case {"traces_digest": str(digest), "history_bytes": int(kept), "launches": list(launches)} if (
            LINE_BYTES <= kept <= MAX_HISTORY_BYTES and all(type(launch) is int for launch in launches)
        ):
            return digest, kept, launches
    raise InputError("needs a traces_digest, a history_bytes and a list of launches.", path, hint=_AGAIN)
