"""The committed truth is what the manifest says, and the suite has the sizes and splits that it promises."""

import csv
import hashlib
from collections import Counter
from pathlib import Path

import pytest

from gcl_sampler.corpus.suite.catalogue import read_cases
from gcl_sampler.corpus.suite.manifest import read_suite_manifest

SUITE = Path(__file__).parents[2] / "suite"
CASES = {case.name: case for case in read_cases(SUITE)}
ENTRIES = read_suite_manifest(SUITE)
MILLION = 1_000_000
# These spend two thirds of their cycles in shorter launches.
MOSTLY_SHORT = ("turing/distilgpt2", "turing/gibbs")


def launches(name):
    rows = csv.DictReader(CASES[name].truth.read_text().splitlines())
    return [{column: int(value) for column, value in row.items()} for row in rows]


def test_every_source_is_listed_and_the_held_out_programs_stay_where_they_were_put():
    splits = {case.program: case.split for case in CASES.values()}
    assert set(splits) == {path.stem for path in SUITE.glob("programs/*.cu")}
    by_split = {split: {name for name in splits if splits[name] == split} for split in splits.values()}
    assert by_split["test"] == {"blast_wave", "molten_salt", "photons", "ray_tracer", "sinkhorn"}
    assert by_split["validation"] == {"convolution", "distilgpt2", "options", "triangles"}
    assert len(by_split["train"]) >= 5


def test_three_test_programs_have_further_designs():
    further = [case for case in CASES.values() if case.design != "turing"]
    assert Counter(case.design for case in further) == {"ampere": 3, "turing-half-bandwidth": 3}
    assert {case.split for case in further} == {"test"}


def test_every_truth_file_has_a_record_and_every_record_a_case():
    assert set(SUITE.glob("truth/*/*")) == {CASES[name].truth for name in ENTRIES}


@pytest.mark.parametrize("name", CASES)
def test_a_truth_is_as_recorded_and_of_real_size(name):
    case, record, rows = CASES[name], ENTRIES[name], launches(name)
    assert hashlib.sha256(case.truth.read_bytes()).hexdigest() == record.truth.sha256
    assert [row["launch"] for row in rows] == list(range(1, record.traces.launches + 1))
    # The emulator and the simulator each counted for themselves.
    assert sum(row["warp_instructions"] for row in rows) == record.traces.warp_instructions
    assert record.traces == ENTRIES[f"{case.generation}/{case.program}"].traces
    assert record.truth.options["gpgpu_kernel_launch_latency"] == "0"
    assert ("gpgpu_clock_domains" in record.truth.options) == (case.design == "turing-half-bandwidth")
    assert record.simulation_cpu_s < 2 * 3600

    if case.split == "test":
        assert 30 * MILLION <= record.traces.warp_instructions <= 60 * MILLION
    assert record.traces.warp_instructions >= 5 * MILLION


@pytest.mark.parametrize("name", [name for name in CASES if name not in MOSTLY_SHORT])
def test_most_cycles_lie_in_launches_of_over_a_million_warp_instructions(name):
    rows = launches(name)
    in_long_launches = sum(row["cycles"] for row in rows if row["warp_instructions"] > MILLION)
    assert in_long_launches > sum(row["cycles"] for row in rows) / 2


@pytest.mark.parametrize(("split", "fewest"), [("validation", 4), ("test", 10)])
def test_held_out_programs_have_very_long_launches_and_some_have_few_launches(split, fewest):
    names = [name for name, case in CASES.items() if (case.design, case.split) == ("turing", split)]
    assert sum(row["warp_instructions"] >= 4 * MILLION for name in names for row in launches(name)) >= fewest
    counts = [ENTRIES[name].traces.launches for name in names]
    assert min(counts) < 10 and max(counts) >= 24
