"""Arrays with a versioned JSON manifest in one .npz file. Nothing in it is pickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, require_version

_MANIFEST = "manifest"


def save_arrays(
    path: Path, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    text = json.dumps({"format_version": version, **manifest})
    with atomic_write(path, "wb") as file:
        np.savez_compressed(
            file, allow_pickle=False, **{_MANIFEST: np.frombuffer(text.encode(), np.uint8)}, **arrays
        )


def load_arrays(path: Path, version: int, what: str) -> tuple[int, dict[str, Any], dict[str, NDArray[Any]]]:
    """The file's own version, which may be older than `version`, its manifest and its arrays."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        manifest = dict(json.loads(arrays.pop(_MANIFEST).tobytes()))
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", path) from error
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"is not {what}, or is damaged.", path) from error
    found = manifest.pop("format_version", None)
    require_version(found, version, what, path)
    return found, manifest, arrays
