"""A cache of bytes by key in one SQLite file. Losing it costs only time."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError

_COMMIT_INTERVAL_S = 2.0
_COMMIT_BYTES = 32 << 20
_LOCK_TIMEOUT_S = 60
_MEMORY_KIB = 96 << 10  # keys are random, and this holds the index of a million


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_S)
    try:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute(f"PRAGMA cache_size = -{_MEMORY_KIB}")
        connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
        connection.execute("PRAGMA user_version = 1")  # a write, to find a read-only file now
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class Store:
    """Entries are committed every few seconds, so interrupted work resumes. Use it from one thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._committed_at = time.monotonic()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._connection = _connect(path)
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:  # damaged
                path.unlink()
                self._connection = _connect(path)
        except (OSError, sqlite3.Error) as error:
            notice(f"note: going on without the cache {path}: {error}.")
            self._connection = _connect("")  # a temporary file

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self._commit()
            else:
                with suppress(InputError):
                    self._commit()
        finally:
            self._connection.close()

    def get(self, key: str) -> bytes | None:
        if key in self._pending:
            return self._pending[key]
        try:
            row = self._connection.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        return None if row is None else bytes(row[0])

    def put(self, key: str, value: bytes) -> None:
        self._pending[key] = value
        self._pending_bytes += len(value)
        if self._pending_bytes > _COMMIT_BYTES or time.monotonic() - self._committed_at > _COMMIT_INTERVAL_S:
            self._commit()

    def _commit(self) -> None:
        try:
            with self._connection:
                self._connection.executemany("REPLACE INTO entries VALUES (?, ?)", self._pending.items())
        except sqlite3.Error as error:
            raise self._failure(error) from error
        self._pending.clear()
        self._pending_bytes = 0
        self._committed_at = time.monotonic()

    def _failure(self, error: sqlite3.Error) -> InputError:
        hint = "Delete that file, free some space, or point XDG_CACHE_HOME elsewhere."
        return InputError(f"cannot use the cache: {error}.", self._path, hint=hint)
