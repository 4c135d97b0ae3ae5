"""The embedded store: a SQLite file with the artifacts beside it, which may be moved together."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gcl_sampler.support.errors import InputError

SQLITE_SCHEME = "sqlite:///"
_IN_PROJECT = Path("mlruns/mlflow.db")
# MLflow stores absolute locations in these.
_LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


def default_database() -> Path:
    """The store of the project around the working directory, or else of this code's checkout."""
    # DVC names the real checkout here even when it runs an experiment in a temporary copy.
    start = Path(os.environ.get("DVC_ROOT") or Path.cwd()).resolve()
    for directory in (start, *start.parents, *Path(__file__).resolve().parents[3:4]):
        if (directory / _IN_PROJECT).exists() or (directory / "dvc.yaml").exists():
            return directory / _IN_PROJECT
    return start / _IN_PROJECT


def artifact_root(database: Path) -> str:
    return database.with_name("artifacts").as_uri()


@contextmanager
def locked(database: Path) -> Iterator[None]:
    """Hold the store's lock, which keeps other processes out between a check and a write."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with database.with_name(f".{database.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def check_database(database: Path) -> None:
    """Refuse a damaged file at once; MLflow would retry for minutes."""
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error as error:
        raise InputError(f"cannot open the MLflow store: {error}.", database) from error


def relocate(database: Path, old_root: str) -> None:
    """Point every location under `old_root` at the artifacts beside `database`."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in _LOCATION_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                f" WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                {"old": old_root, "new": artifact_root(database)},
            )
