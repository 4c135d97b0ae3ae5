"""The files that release 0.1.0 (commit e192db9) wrote, and what it printed about them."""

import json
import tarfile
from pathlib import Path

EXAMPLE = Path(__file__).with_name("examples") / "release-0.1.0"
PRINTED = EXAMPLE / "printed"


def unpack(directory: Path) -> Path:
    """Put a copy of the release's files into `directory`. The example's README lists them."""
    with tarfile.open(EXAMPLE / "files.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


def printed(name: str) -> dict:
    return json.loads((PRINTED / f"{name}.json").read_text())
