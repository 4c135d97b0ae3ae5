import os
import signal
import subprocess
import sys

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import atomic_directory, atomic_write, read_text, require_version


def names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / ("long name " * 25)
    with atomic_write(path) as file:
        file.write("×\n")
        file.flush()
        assert not path.exists()
    assert path.read_bytes() == b"\xc3\x97\n"
    assert names(path.parent) == [path.name]


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write("new")
        raise KeyboardInterrupt
    assert (names(tmp_path), (tmp_path / "out").read_text()) == (["out"], "old")


def test_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    script = (
        "import os, pathlib; from gcl_sampler.support.files import atomic_write\n"
        "with atomic_write(pathlib.Path('out')) as file:\n"
        "    file.write('new'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "out").read_text() == "old"


def test_link_is_replaced_and_what_it_pointed_at_is_kept(tmp_path):
    (tmp_path / "input").write_text("old")
    (tmp_path / "out").symlink_to("input")
    with atomic_write(tmp_path / "out") as file:
        file.write("new")
    assert ((tmp_path / "input").read_text(), (tmp_path / "out").read_text()) == ("old", "new")


def test_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with atomic_write(tmp_path / "pipe") as file:
            file.write("through")
        assert reader.read() == "through"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("output", [".", "directory", "file/below"])
def test_output_that_cannot_be_a_file_is_named(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "directory").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"^{output}: cannot write"), atomic_write(type(tmp_path)(output)):
        pass
    assert names(tmp_path) == ["directory", "file"]


def test_directory_is_replaced_whole_or_not_at_all(tmp_path):
    with atomic_directory(tmp_path / "out") as directory:
        (directory / "first").touch()
    with pytest.raises(KeyboardInterrupt), atomic_directory(tmp_path / "out") as directory:
        (directory / "second").touch()
        raise KeyboardInterrupt
    assert names(tmp_path / "out") == ["first"]
    with atomic_directory(tmp_path / "out") as directory:
        (directory / "third").touch()
    assert (names(tmp_path), names(tmp_path / "out")) == (["out"], ["third"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "text").write_bytes(f"5 µs{newline}€{newline}".encode(encoding))
    assert read_text(tmp_path / "text", 100) == "5 µs\n€\n"


def test_text_is_read_up_to_its_limit_and_no_further(tmp_path):
    (tmp_path / "text").write_bytes(b"x" * (1 << 20))
    assert len(read_text(tmp_path / "text", 1 << 20)) == 1 << 20
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(tmp_path / "text", (1 << 20) - 1)


@pytest.mark.parametrize(
    ("found", "cause"), [(3, "Upgrade"), *((bad, "no valid") for bad in (0, "1", True, None))]
)
def test_unknown_format_version_is_refused(found, cause):
    with pytest.raises(InputError, match=cause):
        require_version(found, 2, "a plan", "plan.json")
