"""Outputs that are whole or absent, the cache's place, and digests."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xxhash

from gcl_sampler.support.errors import InputError

CHUNK_BYTES = 1 << 20


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name the output, not its temporary twin, when the disk is full or refuses."""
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
    binary = "b" in mode
    with _writing(path):
        try:
            with partial.open(
                mode, encoding=None if binary else "utf-8", newline=None if binary else ""
            ) as file:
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
            shutil.rmtree(previous, ignore_errors=True)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def cache_directory(name: str) -> Path:
    """The named cache under XDG_CACHE_HOME. It is not created: writers create what they need."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gcl-sampler" / name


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


def read_text(path: Path, limit_bytes: int) -> str:
    """A text file as people save it, in any of the usual encodings, with plain newlines."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit_bytes
            data = b"" if too_large else file.read(limit_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", path) from error
    if too_large or len(data) > limit_bytes:
        raise InputError(f"is larger than the limit of {limit_bytes >> 20:,} MiB for such a file.", path)
    return decode_text(data, path)


def decode_text(data: bytes, path: Path | str) -> str:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError("is not a text file.", path, text.count("\n", 0, text.index("\0")) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def require_version(found: object, supported: int, what: str, path: Path | str) -> None:
    """Refuse a stored format that this release cannot know."""
    if isinstance(found, bool) or not isinstance(found, int) or found < 1:
        raise InputError(f"is not {what}: it has no valid format version.", path)
    if found > supported:
        raise InputError(
            f"is {what} of format version {found}, and this release reads up to {supported}.",
            path,
            hint="Upgrade gcl-sampler.",
        )
