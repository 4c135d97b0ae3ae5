"""Traces that other people recorded on real GPUs."""

import csv

import numpy as np
import pytest

from gcl_sampler.encoder import load_encoder
from gcl_sampler.traces import open_workload, read_records, summarise
from tests.cli.program import counts, refusal, run
from tests.traces.decoded import warps_of

FORMATS = ("v1.2-sm75", "v4-sm61", "v5-sm75-raw-lineinfo", "v5-sm80", "v5-sm89-grouped-xz", "v5-sm89-raw-xz")
ARCHIVES = (
    *("backprop-sm90", "bfs-sm70", "bfs-sm80", "opacus-387", "torch-1101"),
    *(f"formats/{name}" for name in (*FORMATS, "v5-sm90")),
)


@pytest.mark.parametrize("archive", ARCHIVES)
def test_inspect_agrees_with_the_published_counts(shared, archive):
    with (shared / "traces" / "counts.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if row["archive"] == f"{archive}.tar.xz")
    found = counts(shared / "traces" / row["archive"])
    assert [launch for launch, _ in found] == list(range(1, int(row["launches"]) + 1))
    assert sum(instructions for _, instructions in found) == int(row["warp_instructions"])


def test_run_that_was_cut_short_is_explained(shared):
    archive = shared / "traces" / "damaged" / "cut-short.tar.xz"
    message = refusal("inspect", archive)
    assert "kernel-6842.traceg:" in message.splitlines()[0]
    assert "the file ends in the middle of a line" in message
    assert "which is not in the archive" in message
    assert "the list is cut short in the middle of a name" in message
    skipping = run("inspect", archive, "--skip-damaged", "--json").json
    assert [launch["launch"] for launch in skipping["launches"]] == [1, 2, 3]
    # One launch is cut, and 115 are missing.
    assert [one["launch"] for one in skipping["skipped"]] == list(range(4, 120))


def test_raw_and_grouped_forms_of_a_launch_have_the_same_records_and_embedding(shared):
    raw, grouped = (
        open_workload(shared / "traces" / "formats" / f"v5-sm89-{layout}-xz.tar.xz").launch(1)
        for layout in ("raw", "grouped")
    )
    assert warps_of(read_records(raw)) == warps_of(read_records(grouped))
    encoder = load_encoder(None)
    first, second = (encoder.embed(one.representative, one.header) for one in map(summarise, (raw, grouped)))
    assert first.any()
    assert np.array_equal(first, second)
