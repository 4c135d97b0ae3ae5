"""Files in general: writing them atomically, reading text within a limit, digests and the cache's place."""

import codecs
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xxhash

from gcl_sampler.support.errors import InputError

OneOrMorePaths = Path | str | Sequence[Path | str]

CHUNK_BYTES = 1 << 20
_STREAMS = ("/dev", "/dev/fd", "/proc/self/fd")
_NOT_TEXT = {
    b"PK\x03\x04": "It is a zip archive or a workbook: unpack it, or export it as CSV.",
    b"\xd0\xcf\x11\xe0": "It is a workbook: export it as CSV.",
    b"\x1f\x8b": "It is compressed: unpack it.",
    b"\xfd7zXZ": "It is compressed: unpack it.",
}


def path_list(given: OneOrMorePaths) -> list[Path]:
    """The paths of an argument that takes one path or several."""
    return [Path(given)] if isinstance(given, Path | str) else [Path(path) for path in given]


def _partial_name(path: Path) -> Path:
    # The name is shortened to stay within any file system's limit.
    return path.parent / f".{path.name[:50]}.{secrets.token_hex(4)}.partial"


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe, such as /dev/stdout, which must be written to and not replaced."""
    return path.exists() and not path.is_dir() and (not path.is_file() or path.parent.as_posix() in _STREAMS)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Create the directory, and report a failure to write under the name of `path`, not a temporary one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if error.filename is not None and not Path(error.filename).is_relative_to(path.parent):
            raise
        raise InputError(f"cannot write: {error.strerror or error}.", path) from error


@contextmanager
def atomic_write(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open `path` for writing ("w" or "wb"); it appears only when the block ends without an error."""
    partial = _partial_name(path)
    # Paths that are not UTF-8 keep their bytes.
    text: dict[str, Any] = (
        {} if "b" in mode else {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    )
    with _writing(path):
        if is_stream(path):
            with path.open(mode, **text) as file:
                yield file
            return
        try:
            with partial.open(mode, **text) as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_directory(path: Path) -> Iterator[Path]:
    """Yield an empty directory that replaces `path`, and all in it, when the block ends without an error."""
    partial, previous = _partial_name(path), _partial_name(path)
    with _writing(path):
        partial.mkdir()
        try:
            yield partial
            if path.is_dir():
                path.rename(previous)
            partial.rename(path)
        finally:
            if previous.exists() and not path.exists():
                previous.rename(path)
            shutil.rmtree(previous, ignore_errors=True)
            shutil.rmtree(partial, ignore_errors=True)


def cache_directory(name: str) -> Path:
    """The named cache under XDG_CACHE_HOME. It is not created: writers create what they need."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    except RuntimeError:
        # A container's user may have no home. Nothing can be written here, so the work goes on uncached.
        base = Path(os.devnull)
    return base / "gcl-sampler" / name


def file_digest(path: Path) -> str:
    """XXH3-128 of a file's bytes. It detects change, not tampering."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def text_digest(*parts: object) -> str:
    """XXH3-128 of the parts' text, for cache keys."""
    return xxhash.xxh3_128_hexdigest("\0".join(map(str, parts)).encode(errors="surrogateescape"))


def read_limited(file: IO[bytes], limit_bytes: int, path: Path | str, size: int = 0) -> bytes:
    """Read the rest of the file, or refuse it beyond the limit. A known `size` allows an earlier refusal."""
    chunks: list[bytes] = []
    total = 0
    while max(size, total) <= limit_bytes:
        if not (chunk := file.read(CHUNK_BYTES)):
            return b"".join(chunks)
        chunks.append(chunk)
        total += len(chunk)
    raise InputError(f"is larger than the limit of {limit_bytes >> 20:,} MiB for such a file.", path)


def read_text(path: Path, limit_bytes: int) -> str:
    """A text file as people save it, in any of the usual encodings, with plain newlines."""
    try:
        with path.open("rb") as file:
            return decode_text(read_limited(file, limit_bytes, path, os.fstat(file.fileno()).st_size), path)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", path) from error


def decode_text(data: bytes, path: Path | str) -> str:
    """Decode UTF-8, UTF-16 or Windows' Western encoding, and refuse binary data."""
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    if "\0" in text:
        hint = next((hint for magic, hint in _NOT_TEXT.items() if data.startswith(magic)), None)
        raise InputError("is not a text file.", path, text.count("\n", 0, text.index("\0")) + 1, hint)
    # Files that were joined keep a byte order mark at each seam.
    return text.replace("\n\ufeff", "\n").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def require_version(found: object, supported: int, what: str, path: Path | str) -> None:
    """Refuse a format version that is invalid or newer than `supported`. `what` names the kind of file."""
    if isinstance(found, bool) or not isinstance(found, int) or found < 1:
        raise InputError(f"is not {what}: it has no valid format version.", path)
    if found > supported:
        raise InputError(
            f"is {what} of format version {found}, and this release reads up to {supported}.",
            path,
            hint="Upgrade gcl-sampler.",
        )
