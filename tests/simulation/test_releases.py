"""What different releases of Accel-Sim need of a staged trace."""

import re
from dataclasses import replace

import pytest

from gcl_sampler.simulation.accel_sim.adapter import open_simulator
from gcl_sampler.simulation.accel_sim.files import drop_line_numbers
from gcl_sampler.simulation.simulator import Job, SimulatorRequest
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, read_header, summarise, write_grouped
from gcl_sampler.traces.hopper import first_lack
from gcl_sampler.workflows.estimate import estimate
from gcl_sampler.workflows.proxy import proxy
from gcl_sampler.workflows.sample import sample
from gcl_sampler.workflows.simulate import simulate
from tests.simulation.workloads import CONFIG, cycles_of
from tests.traces import synthetic
from tests.traces.synthetic import GLOBAL_BASE, Form, Step, kernel_of, write_kernel

VERSION_6 = Form("6", recent=True)
EXIT = "0020 ffffffff 0 EXIT 0 0 0 "


def one_warp(path, record, version="5", binary_version=90):
    kernel = kernel_of(lambda *_: [], block=(32, 1, 1), binary_version=binary_version)
    body = f"#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 2\n0010 ffffffff {record} \n{EXIT}\n#END_TB\n"
    path.parent.mkdir(exist_ok=True)
    path.write_text(synthetic.header_text(kernel, Form(version)) + body)
    return path


def body_of(text):
    return [line for line in text.splitlines() if line and not line.startswith(("-", "#traces"))]


def pipeline(trips, *more):
    """A Hopper loop with uniform registers, a product, a bulk copy and a barrier with values."""

    def steps(block, warp, lanes):
        for trip in range(trips):
            first = GLOBAL_BASE + 256 * (4 * trip + 2 * block + warp)
            yield Step(0x00, "UIADD3", ("UR4",), ("UR5", "UR63"), lanes, immediate=1 << 40)
            yield Step(0x10, "LDG.E", ("R2",), ("R0",), lanes, tuple(range(first, first + 128, 4)))
            yield Step(0x20, "UTMALDG.2D", mask=1, addresses=(first + 128, first + 160, first + 224))
            yield Step(0x30, "HGMMA.64x8x16.F32", ("R24",), ("UR4", "R24"), lanes)
            yield Step(0x40, "BAR.SYNC", ("R5",), (), lanes, immediate=64)
            yield from more
            yield Step(0x60, "BRA", mask=lanes if trip + 1 < trips else 0)
        yield Step(0x70, "EXIT", mask=lanes)

    return kernel_of(steps, (2, 1, 1), (64, 1, 1), binary_version=90)


@pytest.fixture
def release_2(stand_in):
    stand_in.config.write_text(f"{CONFIG}-release 2.0\n")
    return stand_in


@pytest.mark.parametrize(
    ("version", "record", "staged"),
    [
        ("5", "0 BAR.SYNC.DEFER_BLOCKING 0 0 128", "0 BAR.SYNC.DEFER_BLOCKING 0 0 0"),
        ("5", "0 BAR.ARV 0 0 32", "0 BAR.ARV 0 0 0"),
        ("5", "1 R2 BAR.SYNC 0 0 128 0", "1 R2 BAR.SYNC 0 0 0 0"),
        ("5", "0 BAR.SYNC 0 0 15", None),
        ("5", "0 DEPBAR.LE 0 0 16", None),
        ("6", "0 BAR.SYNC 0 0 1 128 Val", None),
        ("6", "1 R2 BAR.SYNC 0 0 128 0 Val 1 00000003", None),
    ],
)
def test_a_thread_count_in_the_place_of_a_barriers_id_is_staged_as_barrier_0(
    tmp_path, version, record, staged
):
    launch = Launch.from_file(one_warp(tmp_path / "kernel-1.traceg", record, version))
    write_grouped(launch, tmp_path / "staged.traceg")
    assert f"0010 ffffffff {staged or record} " in body_of((tmp_path / "staged.traceg").read_text())
    assert summarise(launch).simulable == (staged is None)


def test_a_trace_that_an_old_plan_links_unrepaired_is_repaired_when_2_0_refuses_it(release_2, tmp_path):
    trace = one_warp(tmp_path / "kernel-1.traceg", "0 BAR.SYNC 0 0 128", binary_version=80)
    stored = trace.read_bytes()
    job = Job(launch=1, trace=trace, l2=None, scratch=tmp_path / "scratch", output=tmp_path / "output")
    job.scratch.mkdir()
    job.output.mkdir()
    outcome = open_simulator(SimulatorRequest(None, (release_2.config,), release_2.binary)).run(job)
    assert outcome.counters["cycles"] > 0 and release_2.simulated == [1, 1]
    assert trace.read_bytes() == stored


@pytest.mark.parametrize(
    ("version", "record", "lack"),
    [
        ("5", "0 SYNCS.EXCH.64 1 R255 8 1 0x400 0 0", "SYNCS.EXCH.64 without its register values"),
        ("6", "0 SYNCS.EXCH.64 1 R255 8 1 0x400 0 0 0 NoVal", "SYNCS.EXCH.64 without its register values"),
        ("6", "0 SYNCS.EXCH.64 2 R255 UR4 8 1 0x400 0 0 0 Val 1 00000000 1 00000002", None),
        ("5", "0 UTMALDG.2D 1 R255 0 0", "UTMALDG.2D without its barrier address and byte counts"),
        ("5", "0 UBLKCP.S.G 0 0 0", "UBLKCP.S.G without its barrier address and byte counts"),
        ("5", "0 UBLKCP.S.G 0 0 0x400 0 64 0 4 0x7f00 2 32 0 0", None),
        ("5", "0 UTMACMDFLUSH 0 0 0", None),
        ("5", "1 R24 HGMMA.64x8x16.F32 1 R24 0 0", "HGMMA.64x8x16.F32 without its end-of-group flag"),
        ("5", "1 R24 HGMMA.64x8x16.F32 1 R24 1 0 0 0", None),
    ],
)
def test_hopper_records_are_checked_for_what_2_0_reads(tmp_path, version, record, lack):
    assert first_lack(one_warp(tmp_path / "kernel-1.traceg", record, version)) == lack


def test_a_hopper_sample_without_values_points_to_the_stock_tracer(release_2, tmp_path):
    one_warp(tmp_path / "traces" / "kernel-1.traceg", "0 SYNCS.EXCH.64 1 R255 8 1 0x400 0 0")
    sample(tmp_path / "traces", tmp_path / "plan", method="exact", jobs=1)
    with pytest.raises(
        InputError, match=r"(?s)launch 1 has SYNCS.EXCH.64 without .*tracer\.env.*--traces DIR"
    ):
        simulate(tmp_path / "plan", **release_2.options)


def test_a_build_that_takes_an_incomplete_sample_gives_a_result_and_a_warning(release_2, tmp_path):
    one_warp(tmp_path / "traces" / "kernel-1.traceg", "0 UTMALDG.2D 1 R255 0 0")
    sample(tmp_path / "traces", tmp_path / "plan", method="exact", jobs=1)
    simulate(tmp_path / "plan", **release_2.options)
    assert cycles_of(tmp_path / "plan" / "results.csv").keys() == {1}
    assert "UTMALDG.2D without its barrier address" in " ".join(estimate(tmp_path / "plan").notes)


@pytest.mark.parametrize("layout", ["trace", "traceg", "tracez"])
def test_version_6_survives_staging_and_priming_to_the_letter(tmp_path, layout):
    kernels = [pipeline(2), replace(pipeline(3), name="second")]
    traces = synthetic.write_workload(tmp_path / "traces", kernels * 3, replace(VERSION_6, layout=layout))
    launches = sample(traces, tmp_path / "plan", method="exact", jobs=1).launches
    staged = tmp_path / "plan" / "kernels"
    second, first = (
        staged / f"kernel-sample-{launch}.traceg" for launch in sorted(launches, key=lambda n: n % 2)
    )
    primer = min(staged.glob("kernel-primer-*"))
    for kernel, staged in zip(kernels, (first, second), strict=True):
        assert body_of(staged.read_text()) == body_of(synthetic.trace_text(kernel, VERSION_6))
    # The simulator reads each file by its own version, and a primer needs none of version 6's fields.
    headers = [read_header(Launch.from_file(path)) for path in (first, primer, second)]
    assert [(each.tracer_version, each.binary_version) for each in headers] == [(6, 90), (5, 90), (6, 90)]


@pytest.mark.parametrize("line_info", [False, True])
def test_version_6_survives_shortening(tmp_path, line_info):
    form = replace(VERSION_6, line_info=line_info)
    original = synthetic.write_workload(tmp_path / "traces", [pipeline(150)], form=form) / "kernel-1.traceg"
    short = proxy(tmp_path / "traces", tmp_path / "short").trace.path / "kernel-1.traceg"
    before, after = body_of(original.read_text()), body_of(short.read_text())
    assert len(after) < len(before) / 2.5
    assert {line for line in after if not line.startswith("insts")} <= set(before)
    for field in ("cluster rank = ", " UR4 UIADD3 ", " UTMALDG.2D ", " HGMMA.", " Val 32 "):
        assert any(field in line for line in after)
    assert summarise(Launch.from_file(short)).header.tracer_version == 6


@pytest.mark.parametrize("opcode", ["SYNCS.ARRIVE.TRANS64.A1T0", "BAR.ARV"])
def test_a_launch_whose_warps_signal_to_each_other_is_not_shortened(tmp_path, opcode):
    traces = synthetic.write_workload(
        tmp_path / "traces", [pipeline(150, Step(0x50, opcode))], form=VERSION_6
    )
    made = proxy(traces, tmp_path / "short")
    assert made.trace.factor == 1 and "signal" in made.notes[0]


def test_line_numbers_are_dropped_from_a_copy_for_releases_that_misread_them(tmp_path):
    kernel = synthetic.varied()
    stored = write_kernel(tmp_path, kernel, Form(line_info=True))
    (tmp_path / "staged.traceg").symlink_to(stored)
    drop_line_numbers(tmp_path / "staged.traceg")
    assert (tmp_path / "staged.traceg").read_text() == synthetic.trace_text(kernel)
    assert re.search(r"^100 0000 ", stored.read_text(), re.MULTILINE)


def test_the_turing_config_that_1_2_0_cannot_run_gets_a_pointer_to_one_that_it_can(plan, stand_in):
    stand_in.config.write_text(f"{CONFIG}-release 1.2.0\n-gpgpu_shmem_option 32,64\n")
    with pytest.raises(InputError, match=r"(?s)has no option -gpgpu_shmem_option.*SM75_RTX2060_S"):
        simulate(plan, **stand_in.options)
