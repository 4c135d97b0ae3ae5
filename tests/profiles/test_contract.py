"""What every profile format must do. A new format needs an example in examples.py."""

import csv

import pytest

from gcl_sampler.profiles import is_profile, read_profile
from gcl_sampler.profiles.formats import FORMATS
from gcl_sampler.profiles.formats.containers import PossibleProfile
from gcl_sampler.support.errors import InputError
from tests.profiles.examples import EXAMPLES, TEXTS, write_example

NAMES = ["scale(float *, int)", "sum(float *)"]
TIMES_NS = [2500, 1_250_000]


@pytest.fixture(params=EXAMPLES)
def example(request, tmp_path):
    """Its name says nothing of its format, and would be misread in a URI."""
    return write_example(request.param, tmp_path / "odd #1?")


def formats_of(path):
    return [known.name for known in FORMATS if known.recognises(PossibleProfile(path))]


def assert_is_the_program(profile):
    assert (profile.launch_count, profile.caveats) == (2, [])
    if profile.calls is not None:
        assert sorted(zip(profile.names, profile.values("time_ns"), strict=True)) == [
            *zip(NAMES, TIMES_NS, strict=True)
        ]
        return
    assert profile.names == NAMES
    assert profile.values("time_ns").tolist() == TIMES_NS
    assert profile.grids.prod(axis=1).tolist() == [16, 1]
    assert profile.blocks.prod(axis=1).tolist() == [128, 64]


def test_every_format_has_an_example(tmp_path):
    found = {name for example in EXAMPLES for name in formats_of(write_example(example, tmp_path / example))}
    assert found == {known.name for known in FORMATS}


def test_exactly_one_format_claims_a_file(example):
    assert is_profile(example)
    assert len(formats_of(example)) == 1


def test_launches_come_in_the_hosts_order_with_their_names_shapes_and_times_and_without_copies(example):
    assert_is_the_program(read_profile(example, allow_summary=True))


def test_reading_leaves_the_file_and_its_directory_unchanged(example):
    before = example.read_bytes()
    read_profile(example, allow_summary=True)
    assert (list(example.parent.iterdir()), example.read_bytes()) == ([example], before)


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_windows_saves_it_gives_the_same_launches(name, tmp_path):
    (tmp_path / "saved").write_bytes(TEXTS[name].replace("\n", "\r\n\r\n").encode("utf-16"))
    assert_is_the_program(read_profile(tmp_path / "saved", allow_summary=True))


@pytest.mark.parametrize("name", [name for name in TEXTS if "pytorch" not in name])
def test_a_table_with_its_columns_reversed_gives_the_same_launches(name, tmp_path):
    rows = list(csv.reader(TEXTS[name].splitlines()))
    width = max(map(len, rows))
    with (tmp_path / "reversed").open("w") as file:
        csv.writer(file).writerows((row + [""] * (width - len(row)))[::-1] for row in rows)
    assert_is_the_program(read_profile(tmp_path / "reversed", allow_summary=True))


def test_a_file_cut_anywhere_is_read_or_refused_with_its_name(example):
    whole = example.read_bytes()
    for length in range(0, len(whole), max(len(whole) // 60, 1)):
        example.write_bytes(whole[:length])
        try:
            assert read_profile(example, allow_summary=True).launch_count <= 2
        except InputError as error:
            assert error.path == example
