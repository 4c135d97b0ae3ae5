import random
import sqlite3
from contextlib import closing

import pytest

from gcl_sampler.support.store import Store, cached_file


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    """A process gives one note for each cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_entries_outlive_an_interrupted_run(tmp_path):
    with pytest.raises(KeyboardInterrupt), Store(tmp_path / "new" / "store") as store:
        store.put("key", b"\0value")
        assert store.get("key") == b"\0value"
        raise KeyboardInterrupt
    with Store(tmp_path / "new" / "store") as store:
        assert (store.get("key"), store.get("other")) == (b"\0value", None)


def test_two_runs_share_a_store(tmp_path):
    with Store(tmp_path / "store") as first:
        first.put("a", b"1")
        with Store(tmp_path / "store") as second:
            second.put("b", b"2")
        assert first.get("b") == b"2"


def test_damaged_store_starts_again(tmp_path):
    (tmp_path / "store").write_bytes(b"not a database" * 100)
    with Store(tmp_path / "store") as store:
        store.put("key", b"value")
    with Store(tmp_path / "store") as store:
        assert store.get("key") == b"value"


def test_work_goes_on_where_no_store_can_be_made(tmp_path, capsys):
    (tmp_path / "file").touch()
    with Store(tmp_path / "file" / "store") as store:
        store.put("key", b"value")
        assert store.get("key") == b"value"
    assert "going on without the cache" in capsys.readouterr().err


def entries(count, start=0):
    return {f"key {number}": b"%d " % number * 40 for number in range(start, start + count)}


def fill(path, wanted):
    with Store(path) as store:
        for key, value in wanted.items():
            store.put(key, value)


@pytest.mark.parametrize(
    "change",
    [
        "value = substr(value, 1, 20)",
        "value = 'text'",
        "value = 7",
        "value = (SELECT value FROM entries WHERE key = 'key 1')",
    ],
)
def test_damaged_entry_is_absent_and_not_wrong(tmp_path, capsys, change):
    fill(tmp_path / "store", entries(2) | {"empty": b""})
    with closing(sqlite3.connect(tmp_path / "store")) as connection, connection:
        connection.execute(f"UPDATE entries SET {change} WHERE key = 'key 0'")
    with Store(tmp_path / "store") as store:
        assert [store.get(key) for key in ("key 0", "key 1", "empty")] == [None, b"1 " * 40, b""]
    assert f"{tmp_path}/store: an entry is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("seed", [2, 3])
def test_whatever_bytes_are_damaged_what_was_seen_or_put_comes_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("gcl_sampler.support.store._COMMIT_BYTES", 4000)
    wanted, generator = entries(400), random.Random(seed)
    fill(tmp_path / "whole", entries(200))
    for trial in range(40):
        data = bytearray((tmp_path / "whole").read_bytes())
        for _ in range(generator.choice([1, 3, 30])):
            # A page's structure is described at its start.
            page = generator.randrange(len(data) // 4096)
            data[4096 * page + generator.randrange(generator.choice([16, 200, 4096]))] = generator.randrange(
                256
            )
        (tmp_path / str(trial)).write_bytes(data)
        with Store(tmp_path / str(trial)) as store:
            for key in [key for key in wanted if store.get(key) is None]:
                store.put(key, wanted[key])
            assert {key: store.get(key) for key in wanted} == wanted


def test_file_that_the_cache_cannot_hold_is_kept_elsewhere(tmp_path):
    assert cached_file("encoders", "a.onnx", b"1").is_relative_to(tmp_path / "cache")
    (tmp_path / "cache/gcl-sampler/blocked").touch()
    assert cached_file("blocked", "a.onnx", b"2").read_bytes() == b"2"
