import pytest

from gcl_sampler.support.store import Store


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
