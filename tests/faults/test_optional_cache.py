"""Whatever is wrong with the cache, a command gives its usual result and one note."""

import resource
import sqlite3
import tarfile
from contextlib import closing, contextmanager

import pytest

from gcl_sampler.plans import Plan
from gcl_sampler.workflows.inspect import inspect
from gcl_sampler.workflows.sample import sample
from tests.cli.program import run
from tests.traces.synthetic import streaming, write_workload


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """An archive, so that its listing is cached as well as its launches and their embeddings."""
    directory = tmp_path_factory.mktemp("traces")
    write_workload(directory / "traces", [streaming(1, 32, 1 + launch % 3) for launch in range(12)])
    with tarfile.open(directory / "traces.tgz", "w:gz") as tar:
        tar.add(directory / "traces", "traces")
    return directory / "traces.tgz"


@pytest.fixture(scope="module")
def usual_plan(archive):
    return sample(archive)


@pytest.fixture
def cache(tmp_path, monkeypatch, usual_plan):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def assert_one_note(stderr, cache):
    notes = [line for line in stderr.splitlines() if "the cache" in line]
    assert len(notes) == 1
    assert notes[0].startswith(f"note: going on without the cache {cache}")


def execute(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(statement)

    return damage


DAMAGE = {
    "not a database": lambda path: path.write_bytes(b"rubbish " * 1000),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:6000]),
    "pages zeroed": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\0")),
    "entries cut": execute("UPDATE entries SET value = substr(value, 1, length(value) / 2)"),
    "one entry zeroed": execute("UPDATE entries SET value = zeroblob(length(value)) WHERE rowid = 2"),
    "another table": execute("ALTER TABLE entries RENAME COLUMN value TO other"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_cache_costs_one_note_and_is_replaced(archive, usual_plan, cache, capsys, damage):
    sample(archive)
    for store in cache.rglob("*.sqlite"):
        DAMAGE[damage](store)
    capsys.readouterr()
    assert sample(archive) == usual_plan
    assert_one_note(capsys.readouterr().err, cache)
    assert sample(archive) == usual_plan
    for store in cache.rglob("*.sqlite"):
        execute("SELECT value FROM entries")(store)


def test_cache_that_cannot_be_made_costs_one_note(archive, usual_plan, cache, tmp_path):
    cache.touch()
    assert_one_note(run("run", archive, "-o", tmp_path / "plan", "--simulator", "builtin").stderr, cache)
    assert Plan.load(tmp_path / "plan").samples == usual_plan.samples


@contextmanager
def files_limited_to(size):
    """Past this size a write fails as it does on a full disk, even for root."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("room", [0, 13_000], ids=["from the start", "during the work"])
def test_full_disk_costs_one_note(archive, usual_plan, cache, capsys, room):
    with files_limited_to(room):
        plan, inspection = sample(archive), inspect(archive)
    assert plan == usual_plan
    assert [launch.warp_instructions for launch in inspection.launches] == [7, 11, 15] * 4
    assert_one_note(capsys.readouterr().err, cache)
