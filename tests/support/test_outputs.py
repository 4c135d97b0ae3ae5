from pathlib import Path

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.outputs import check_output, document_with, output_path, table_starting_with

IS_RESULTS = table_starting_with("launch", "cycles")


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", ["", " "])
def test_empty_name_is_refused_but_the_working_directory_is_not(name):
    with pytest.raises(InputError, match="empty"):
        output_path(name)
    assert output_path(".") == Path()


@pytest.mark.parametrize(
    ("is_ours", "ours", "foreign"),
    [
        (IS_RESULTS, "launch,cycles,ipc\n1,2,3\n", "launch,cycles_of_mine\n1,2\n"),
        (
            document_with("format_version", "kernels"),
            '{"format_version": 1, "kernels": []}',
            '{"kernels": 1}',
        ),
        (document_with("kernels"), '{"kernels": []}', "kernels"),
    ],
)
def test_only_our_own_file_may_be_replaced(tmp_path, is_ours, ours, foreign):
    check_output(written(tmp_path / "ours", ours), is_ours)
    with pytest.raises(InputError, match="foreign: is not an earlier output"):
        check_output(written(tmp_path / "foreign", foreign), is_ours)


def test_what_holds_nothing_may_be_written_but_a_directory_is_no_table(tmp_path):
    for path in (tmp_path / "absent", written(tmp_path / "empty", ""), Path("/dev/null")):
        check_output(path, IS_RESULTS)
    with pytest.raises(InputError, match="is not an earlier output"):
        check_output(tmp_path, IS_RESULTS)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_input_is_kept_under_any_name_even_if_it_is_ours(tmp_path, link):
    truth = written(tmp_path / "truth.csv", "launch,cycles\n")
    link(tmp_path / "alias.csv", truth)
    with pytest.raises(InputError, match="is also an input"):
        check_output(truth, IS_RESULTS, [None, tmp_path / "absent", tmp_path / "alias.csv"])


def test_directory_that_holds_an_input_is_kept(tmp_path):
    source = written(tmp_path / "out" / "kernel-1.traceg", "text")
    with pytest.raises(InputError, match="holds the input"):
        check_output(tmp_path / "out", lambda _: True, [source])


def test_an_output_below_a_file_is_refused_before_it_is_written(tmp_path):
    notes = written(tmp_path / "notes", "mine")
    check_output(tmp_path / "new" / "below" / "results.csv", IS_RESULTS)
    with pytest.raises(InputError, match="notes: is a file"):
        check_output(notes / "below" / "results.csv", IS_RESULTS)
