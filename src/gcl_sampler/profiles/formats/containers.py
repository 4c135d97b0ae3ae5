"""The three kinds of file that profiles come in: CSV tables, SQLite databases and JSON documents."""

import gzip
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol, cast

from gcl_sampler.profiles.profile import Profile
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import decode_text, read_limited
from gcl_sampler.support.tables import Table, column_key, read_table

MAX_JSON_BYTES = 4 << 30
_SNIFFED_BYTES = 4 << 20
_SQLITE_MAGIC = b"SQLite format 3\0"
_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_TITLE = 200


class PossibleProfile:
    """A file that may be a profile. What the formats ask about it is read once, and only when they ask."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _head(self) -> bytes:
        with _opened(self.path) as file:
            return file.read(_SNIFFED_BYTES)

    @property
    def is_database(self) -> bool:
        return self._head.startswith(_SQLITE_MAGIC)

    @cached_property
    def relations(self) -> set[str]:
        """The names of a database's tables and views. Any other file has none."""
        if not self.is_database:
            return set()
        with _connected(self.path) as database:
            return database.relations

    @cached_property
    def text(self) -> str:
        """How the file starts, if it is not a database. A binary file is refused."""
        return "" if self.is_database else decode_text(self._head, self.path)

    @cached_property
    def is_json(self) -> bool:
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', self.text))

    @cached_property
    def possible_headers(self) -> list[list[str]]:
        """The column keys of each line that could head a table of kernels."""
        lines = [] if self.is_json else self.text.splitlines()
        # Titles come before any row, and the rows of a profile hold many numbers.
        titles = (line for line in lines if not re.match(r'"?\d+"?[,;\t|]', line))
        return [
            [column_key(title[:_LONGEST_TITLE]) for title in re.split(r"[,;\t|]", line)]
            for line in titles
            if re.search("name|kernel|operation", line, re.IGNORECASE)
        ]


class ProfileFormat(Protocol):
    @property
    def name(self) -> str:
        """What users call files of this format."""

    def recognises(self, candidate: PossibleProfile) -> bool: ...

    def read(self, path: Path) -> Profile: ...


@dataclass(frozen=True)
class TableFormat:
    """A CSV format, known by the column keys of its header."""

    name: str
    is_header: Callable[[list[str]], bool]
    from_table: Callable[[Table], Profile]

    def recognises(self, candidate: PossibleProfile) -> bool:
        return any(map(self.is_header, candidate.possible_headers))

    def read(self, path: Path) -> Profile:
        return self.from_table(read_table(path, self.is_header, f"the columns of {self.name}"))


@dataclass(frozen=True)
class Database:
    """An SQLite file, open for reading only."""

    path: Path
    connection: sqlite3.Connection

    @cached_property
    def relations(self) -> set[str]:
        found = self.connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return {name for (name,) in found}

    def columns(self, relation: str) -> set[str]:
        found = self.connection.execute("SELECT name FROM pragma_table_info(?)", [relation])
        return {name for (name,) in found}


@dataclass(frozen=True)
class DatabaseFormat:
    """An SQLite format, known by the names of its tables and views."""

    name: str
    is_schema: Callable[[set[str]], bool]
    from_database: Callable[[Database], Profile]

    def recognises(self, candidate: PossibleProfile) -> bool:
        return self.is_schema(candidate.relations)

    def read(self, path: Path) -> Profile:
        with _connected(path) as database:
            return self.from_database(database)


@dataclass(frozen=True)
class JsonFormat:
    """A JSON format, plain or gzipped, known by a pattern near its start.

    Each object passes through `condense` as it is parsed, so that what a profile does not need is never kept.
    """

    name: str
    pattern: str
    condense: Callable[[dict[str, Any]], object]
    from_document: Callable[[Path, Any], Profile]

    def recognises(self, candidate: PossibleProfile) -> bool:
        return candidate.is_json and bool(re.search(self.pattern, candidate.text))

    def read(self, path: Path) -> Profile:
        with _opened(path) as file:
            text = decode_text(read_limited(file, MAX_JSON_BYTES, path, path.stat().st_size), path)
        try:
            # Profilers copy names into their JSON without escaping control characters.
            document = json.loads(text, object_hook=self.condense, strict=False)
        except json.JSONDecodeError as error:
            cause = f"is not valid JSON: {error.msg.removesuffix(' at').lower()}."
            raise InputError(cause, path, error.lineno, "The file may be cut short.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not valid JSON: {error}.", path) from error
        return self.from_document(path, document)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            is_packed = file.peek().startswith(_GZIP_MAGIC)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if is_packed else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is a damaged gzip file: {error}.", path) from error
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}.", path) from error


@contextmanager
def _connected(path: Path) -> Iterator[Database]:
    # With `immutable`, SQLite makes no journal or lock file beside the user's.
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Database(path, connection)
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"cannot be read as a profiler's database: {error}.", path) from error
