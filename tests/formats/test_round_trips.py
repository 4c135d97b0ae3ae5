"""Writing and then reading is the identity, in every format."""

import dataclasses
import math
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gcl_sampler import Plan
from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.plan import Sample, Skipped
from gcl_sampler.traces import Header, Launch, open_workload, read_header, read_launch, write_trace
from gcl_sampler.traces.values import ValueStatistics, read_values, with_values
from gcl_sampler.workflows.analyse import analyse
from tests.cli.program import run
from tests.traces.decoded import expected_warps, read_warps
from tests.traces.synthetic import Form, Step, kernel_of, streaming, varied, write_kernel, write_workload


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


words = st.integers(0, 2**64 - 1)
registers = st.sampled_from([0, 1, 77, 254, 255]).map("R{}".format) | st.just("UR4")


@st.composite
def steps(draw):
    mask = draw(st.sampled_from([0, 1, 1 << 31, 0xFF00, 2**32 - 1]) | st.integers(0, 2**32 - 1))
    opcode = draw(st.sampled_from(["FADD", "DADD", "BAR.SYNC", "LDG.E.64", "STS.U8", "LDGSTS.E", "X.Y_1"]))
    addresses = None
    if opcode.startswith(("LD", "ST")):
        base, stride, chance = draw(words), draw(st.integers(-64, 64)), draw(st.randoms(use_true_random=True))
        scatter = draw(st.sampled_from([1, 1 << 40]))
        lanes = range(mask.bit_count())
        addresses = tuple((base + lane * stride + chance.randrange(scatter)) % 2**64 for lane in lanes)
    operands = (tuple(draw(st.lists(registers, max_size=most))) for most in (1, 5))
    # A barrier's immediate is its id. Any other number there is a tracer's fault, which regrouping repairs.
    immediates = st.integers(0, 15) if opcode == "BAR.SYNC" else st.integers(-(2**63), 2**63 - 1)
    return Step(draw(st.integers(0, 2**32)), opcode, *operands, mask, addresses, draw(immediates))


@st.composite
def kernels(draw):
    program, chance = draw(st.lists(steps(), min_size=1, max_size=6)), draw(st.randoms(use_true_random=True))
    grid, block = (
        draw(st.tuples(*[st.integers(1, 2)] * 3)),
        draw(st.tuples(st.integers(1, 70), st.integers(1, 2))),
    )
    return kernel_of(
        lambda *_: [*chance.choices(program, k=chance.randrange(8)), Step(0xFFF0, "EXIT")], grid, (*block, 1)
    )


forms = st.builds(
    lambda version, layout, *flags, compression: Form(
        version,
        layout,
        recent=version == "6" or layout == "tracez",
        line_info=flags[0] and version >= "4",
        core_ids=flags[1],
        short_addresses=flags[2],
        compression=compression,
    ),
    st.sampled_from(["1.2", "3", "4", "5", "6"]),
    st.sampled_from(["trace", "traceg", "tracez"]),
    *[st.booleans()] * 3,
    compression=st.sampled_from(["", ".xz", ".zst"]),
).filter(lambda form: form.version >= "5" or not form.recent)


@settings(max_examples=150)
@given(kernels(), forms, st.sampled_from(["copy.traceg", "copy.traceg.xz"]))
def test_any_launch_in_any_form_reads_as_written_and_survives_our_own_writer(kernel, form, name):
    with scratch() as directory:
        path, expected = write_kernel(directory, kernel, form), expected_warps(kernel, form.has_immediates)
        assert read_warps(path) == expected
        write_trace(directory / name, *read_launch(Launch.from_file(path)))
        assert read_warps(directory / name) == expected


def test_bulk_copies_and_warp_group_instructions_survive_our_own_writer(tmp_path):
    path = write_kernel(tmp_path, varied(recent=True), Form("6", recent=True))
    write_trace(tmp_path / "copy.traceg", *read_launch(Launch.from_file(path)))
    assert read_warps(tmp_path / "copy.traceg") == expected_warps(varied(recent=True))


names = st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]), max_size=20).map(str.strip)
dimensions = st.tuples(*[st.integers(1, 12)] * 3)
two_digits = st.builds(
    lambda digits, power: float(f"{digits}e{power}"), st.integers(-99, 99), st.integers(-3, 8)
)


@given(
    st.builds(
        Header,
        names,
        st.integers(0, 2**62),
        dimensions,
        dimensions,
        *[st.integers(0, 2**31)] * 3,
        *[words] * 3,
    ),
    st.dictionaries(st.integers(0, 2**32), st.builds(ValueStatistics, *[two_digits] * 8), max_size=4),
)
def test_header_and_its_values_read_as_written(header, statistics):
    with scratch() as directory:
        write_trace(directory / "kernel-1.traceg", with_values(header, statistics), [])
        found = read_header(Launch.from_file(directory / "kernel-1.traceg"))
    assert dataclasses.replace(found, extra={}) == header
    assert read_values(found) == statistics


amounts = (
    st.floats(0, 1e18) | st.integers(0, 2**53).map(float) | st.integers(0, 10**6).map(lambda n: n / 1000)
)
counters = st.fixed_dictionaries(
    {"cycles": amounts},
    optional={"dram_reads": amounts, "occupancy": st.floats(0, 1), "my_counter": st.floats(-1e18, 1e18)},
)


@settings(max_examples=100)
@given(st.dictionaries(st.integers(1, 10**7), counters, max_size=5))
def test_results_read_as_written(rows):
    with scratch() as directory:
        Results.from_rows(rows).save(directory / "results.csv")
        found = Results.load(directory / "results.csv")
    assert rows == {
        launch: {name: values[row] for name, values in found.counters.items() if not math.isnan(values[row])}
        for row, launch in enumerate(found.launches.tolist())
    }


@given(st.lists(st.integers(-1, 3), max_size=12), st.floats(1e-6, 1e12), st.text(max_size=20), names)
def test_plan_reads_as_written(clusters, number, text, directory_name):
    clusters = [0, *clusters]
    figures = {
        "weight": number,
        "predicted_cycles": number,
        "spread": number,
        "context": text,
        "digest": text,
    }
    plan = Plan(
        method="gcl",
        seed=len(clusters),
        target_error=number,
        gpu=dataclasses.replace(PRESETS["ada"], name=text),
        traces=Path("/nowhere", f"a{directory_name}"),
        traces_digest="1",
        encoder_digest="2",
        launch_count=len(clusters),
        predicted_speedup=number,
        samples=[
            Sample(launch=clusters.index(cluster) + 1, cluster=cluster, kernel_id=2**62, **figures)
            for cluster in set(clusters) - {-1}
        ],
        skipped=[Skipped(launch=at, cause=text) for at, cluster in enumerate(clusters, 1) if cluster < 0],
        clusters=clusters,
    )
    with scratch() as directory:
        plan.save(directory)
        assert Plan.load(directory) == plan


# Each launch's blocks and trips, or None for one whose trace is missing.
workloads = st.lists(st.none() | st.tuples(st.integers(1, 3), st.integers(1, 3)), max_size=15)


def _write(directory, launches):
    launches = [(1, 1), *launches]
    write_workload(directory, [streaming(one[0], 32, one[1]) if one else streaming() for one in launches])
    missing = [number for number, one in enumerate(launches, 1) if one is None]
    for number in missing:
        (directory / f"kernel-{number}.traceg").unlink()
    return len(launches), missing


@settings(max_examples=10)
@given(workloads)
def test_launch_table_reads_as_written(launches):
    with scratch() as directory:
        _write(directory, launches)
        table = analyse(open_workload(directory), skip_damaged=True)
        table.save(directory)
        found = LaunchTable.load(directory)
    for name in {field.name for field in dataclasses.fields(table)} - {"predictor"}:
        np.testing.assert_equal(getattr(found, name), getattr(table, name))


@given(workloads, st.sampled_from(["gcl", "exact", "random", "sieve"]), st.integers(0, 9))
def test_weights_account_for_every_whole_launch(launches, method, seed):
    with scratch() as directory:
        count, missing = _write(directory / "traces", launches)
        run(
            "sample",
            directory / "traces",
            "-o",
            directory,
            "--skip-damaged",
            "--method",
            method,
            "--seed",
            seed,
        )
        plan = Plan.load(directory)
    assert [launch for launch, cluster in enumerate(plan.clusters, 1) if cluster < 0] == missing
    assert len(plan.clusters) == count
    for cluster in set(plan.clusters) - {-1}:
        weight = sum(sample.weight for sample in plan.samples if sample.cluster == cluster)
        sizes = [
            math.prod(one)
            for one, of in zip([(1, 1), *launches], plan.clusters, strict=True)
            if of == cluster
        ]
        # A weight may be scaled for size, but by no more than the cluster's sizes differ.
        scale = 1 if method in ("exact", "random") else max(sizes) / min(sizes) * 1.5
        assert len(sizes) / scale - 1e-6 <= weight <= len(sizes) * scale + 1e-6
