"""The cache: bytes by key. Losing it costs only time, so none of its failures reaches a caller.

A value comes back exactly as it was put, or not at all, because each entry carries a checksum. What is put
can be got back for as long as the process lives: when the cache's file cannot take it, it goes to a temporary
file, and failing that it stays in memory. The user gets one note, whatever goes wrong with the cache.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

import xxhash

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_write, cache_directory, text_digest

# Part of each file's name, so that releases with other layouts can share a cache directory.
_LAYOUT_VERSION = 2
_CHECKSUM_BYTES = 8
_COMMIT_INTERVAL_S = 2.0
_COMMIT_BYTES = 32 << 20
_LOCK_TIMEOUT_S = 20
_MEMORY_KIB = 96 << 10  # keys are random, and this holds the index of a million
# These failures are the machine's. Any other means that the file is damaged.
_NOT_DAMAGE = (
    "SQLITE_BUSY",
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_READONLY",
    "SQLITE_TOOBIG",
)
# SQLite quotes a damaged file's bytes in its messages, which Python then fails to decode.
_FAILURES = (OSError, sqlite3.Error, UnicodeDecodeError, OverflowError)

_noted_caches: set[Path] = set()


def note_cache_trouble(path: Path, cause: object) -> None:
    """Say that this part of the cache failed, unless this process has already said so of any part."""
    if (root := cache_directory("")) not in _noted_caches:
        _noted_caches.add(root)
        reason = str(getattr(cause, "strerror", None) or getattr(cause, "cause", cause)).rstrip(".")
        notice(f"note: going on without the cache {path}: {reason}. Results are not affected.")


def open_store(kind: str, subject: object) -> "Store":
    """The store for one subject, such as a workload's path, in the cache directory of this kind."""
    return Store(cache_directory(kind) / f"{text_digest(_LAYOUT_VERSION, subject)}.sqlite")


def cached_file(kind: str, name: str, content: bytes) -> Path:
    """Write a file into the cache, or failing that into a directory that lasts as long as the process."""
    path = cache_directory(kind) / name
    try:
        with atomic_write(path, "wb") as file:
            file.write(content)
    except (InputError, OSError) as error:
        note_cache_trouble(path, error)
        path = Path(tempfile.mkdtemp(prefix="gcl-sampler-")) / name
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
        path.write_bytes(content)
    return path


class Store:
    """One SQLite file of the cache, to be used from one thread.

    Entries are committed every few seconds, so that interrupted work resumes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._overflow = _overflow_of(path, os.getpid())
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._committed_at = time.monotonic()
        self._connection: sqlite3.Connection | None = None
        self._writable = self._checked = False
        self._connect()
        if self._connection is None and not os.path.lexists(path):
            self._connect()  # a damaged file has just been removed

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._commit()
        finally:
            if self._connection is not None:
                self._connection.close()

    def get(self, key: str) -> bytes | None:
        if key in self._pending:
            return self._pending[key]
        if (value := self._overflow.get(key)) is not None or self._connection is None:
            return value
        with self._surviving_failure():
            query = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
            if row := self._connection.execute(query, (key,)).fetchone():
                stored: bytes = row[0] or b""
                value = stored[_CHECKSUM_BYTES:]
                if stored[:_CHECKSUM_BYTES] == _checksum(key, value):
                    return value
                raise sqlite3.DatabaseError("an entry is damaged")
        return None

    def put(self, key: str, value: bytes) -> None:
        self._pending[key] = value
        self._pending_bytes += len(value)
        if self._pending_bytes > _COMMIT_BYTES or time.monotonic() - self._committed_at > _COMMIT_INTERVAL_S:
            self._commit()

    def _connect(self) -> None:
        with self._surviving_failure(), ExitStack() as on_failure:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_S)
            on_failure.callback(connection.close)
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(f"PRAGMA cache_size = -{_MEMORY_KIB}")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
            on_failure.pop_all()
            self._connection, self._writable = connection, True

    def _commit(self) -> None:
        if self._connection is not None and self._writable and self._pending:
            rows = ((key, _checksum(key, value) + value) for key, value in self._pending.items())
            with self._surviving_failure(), self._connection:
                self._check_once(self._connection)
                self._connection.executemany("REPLACE INTO entries VALUES (?, ?)", rows)
        for key, value in self._pending.items():
            if self._writable:
                self._overflow.forget(key)
            else:
                self._overflow.put(key, value)
        self._pending.clear()
        self._pending_bytes = 0
        self._committed_at = time.monotonic()

    def _check_once(self, connection: sqlite3.Connection) -> None:
        """Check the file before the first write, since a write to a damaged file can lose other entries."""
        if not self._checked and connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the file is damaged")
        self._checked = True

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """On a failure, stop writing to the file. It is still read, as callers count on its entries."""
        try:
            yield
        except _FAILURES as error:
            self._writable = False
            note_cache_trouble(self._path, error)
            if not isinstance(error, OSError) and not getattr(error, "sqlite_errorname", "").startswith(
                _NOT_DAMAGE
            ):
                # An open connection can still read the file, and the next store starts a new one.
                with suppress(OSError):
                    self._path.unlink()


def _checksum(key: str, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(value, seed=xxhash.xxh3_64_intdigest(key.encode()))


class _Overflow:
    """What one store's file could not take: in a temporary file while that has room, or in memory."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._size = 0
        self._entries: dict[str, bytes | tuple[int, int]] = {}  # the value, or its size and offset

    def get(self, key: str) -> bytes | None:
        entry = self._entries.get(key)
        if not isinstance(entry, tuple):
            return entry
        assert self._file is not None
        return os.pread(self._file.fileno(), *entry)

    def put(self, key: str, value: bytes) -> None:
        self._entries[key] = value
        with suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115  It stays open as long as the process.
                atexit.register(self._file.close)
            if os.pwrite(self._file.fileno(), value, self._size) == len(value):
                self._entries[key] = (len(value), self._size)
                self._size += len(value)

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)


@cache
def _overflow_of(_path: Path, _process: int) -> _Overflow:
    """The overflow of one store in one process. It outlasts the store, which a command opens many times."""
    return _Overflow()
