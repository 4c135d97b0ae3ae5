import re
import tarfile
from dataclasses import replace

import pytest

import gcl_sampler
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.l2 import L2Layout
from gcl_sampler.gpu.machine import machine_for_gpu
from gcl_sampler.plans import Plan, PlanDirectory
from gcl_sampler.simulation.builtin import run_workload
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import open_workload, read_header
from gcl_sampler.workflows.chosen_traces import find_chosen_traces
from tests.cli.program import refusal, run
from tests.from_profile import stock
from tests.from_profile.stock import PROGRAM, SCALE, SETUP, SUM, TRACERS, trace, trace_once, write_profile
from tests.traces import synthetic

BUILTIN = ("--simulator", "builtin", "--launch-latency", 0, "--jobs", 1)


@pytest.fixture
def plan(tmp_path):
    gcl_sampler.sample(write_profile(tmp_path / "run.csv", PROGRAM), tmp_path / "plan")
    return tmp_path / "plan"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return synthetic.write_workload(tmp_path_factory.mktemp("whole"), PROGRAM)


@pytest.fixture(scope="module")
def true_cycles(whole):
    rows = run_workload(open_workload(whole), machine_for_gpu(PRESETS["turing"], launch_latency=0))
    return sum(counters["cycles"] for _, counters in rows)


def chosen(plan, places):
    directory, loaded = PlanDirectory.open(plan)
    return find_chosen_traces(loaded, directory.table(loaded), places, 1)


def traced_ids(source):
    """The tracer's id of the trace that each sample was given."""
    return [read_header(source.workload.launch(launch)).kernel_id for launch in source.plan.launches]


def drop_statistics(directory):
    for path in directory.glob("stats*"):
        path.unlink()
    return directory


def retrace(message, kernels, home):
    """Do as a refusal says."""
    return trace_once("newest", kernels, stock.sourced(re.search("export .*", message)[0]), home)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("tracer", TRACERS)
def test_each_stock_tracers_recording_is_matched_without_remark(plan, tmp_path, tracer, apart):
    source = chosen(plan, trace(tracer, PROGRAM, plan, tmp_path / "work", apart=apart))
    assert traced_ids(source) == source.plan.launches == list(source.records)
    assert source.notes == []


def test_the_samples_alone_give_the_full_runs_cycles(plan, tmp_path, true_cycles):
    directories = trace("2024", PROGRAM, plan, tmp_path / "work", apart=True)
    options = [word for directory in directories for word in ("--traces", directory)]
    found = run("simulate", plan, *options, *BUILTIN, "--json").json
    assert found["gpu"] == "turing"
    assert found["estimated_cycles"] == pytest.approx(true_cycles, rel=0.02)
    assert "could not be primed from their own past" in " ".join(
        run("estimate", plan, "--json").json["notes"]
    )
    run("report", plan)
    assert run("compare", plan, tmp_path / "run.csv", "-o", tmp_path / "both.html", "--json").json["kernels"]
    cold = run("simulate", plan, "--traces", tmp_path / "work", *BUILTIN, "--no-prime", "--json").json
    assert cold["estimated_cycles"] > 1.1 * true_cycles


def test_a_plan_from_traces_takes_its_own_tracer_settings_recording(whole, tmp_path, true_cycles):
    gcl_sampler.sample(whole, plan := tmp_path / "plan", lead_in=3, jobs=1)
    (directory,) = trace("newest", PROGRAM, plan, tmp_path)
    simulation = gcl_sampler.simulate(plan, traces=directory, simulator="builtin", launch_latency=0, jobs=1)
    assert simulation.baseline.cycles == pytest.approx(true_cycles, rel=0.02)
    assert simulation.baseline.provenance.notices == ()


def test_a_recording_of_every_launch_is_accepted_where_the_settings_name_them_all(tmp_path):
    program, plan = PROGRAM[:3], tmp_path / "plan"
    gcl_sampler.sample(
        own := synthetic.write_workload(tmp_path / "own", program), plan, method="exact", jobs=1
    )
    assert chosen(plan, [own]) is None
    again = [replace(kernel, stream=5) for kernel in program]
    assert traced_ids(chosen(plan, trace("newest", again, plan, tmp_path))) == [1, 2, 3]


def test_other_work_behind_the_same_shapes_is_noticed(whole, tmp_path):
    gcl_sampler.sample(whole, plan := tmp_path / "plan", method="exact", jobs=1)
    longer = synthetic.streaming(blocks=2, trips=5, name=SCALE.name)
    program = [longer if kernel is SCALE else kernel for kernel in PROGRAM]
    assert "1 of 3 samples do other work" in chosen(plan, trace("newest", program, plan, tmp_path)).notes[0]


@pytest.mark.parametrize(("bytes_between", "is_warm"), [(1 << 10, True), (1 << 16, False)])
def test_untraced_launches_evict_as_their_stand_ins_do(tmp_path, bytes_between, is_warm):
    other = synthetic.streaming(blocks=2, trips=bytes_between // 512, name="other", base=1 << 41)
    program = [SCALE, other] * 60
    gcl_sampler.sample(write_profile(tmp_path / "run.csv", program, [9] * 120), plan := tmp_path / "plan")
    source = chosen(plan, trace("newest", program, plan, tmp_path))
    sample = max(launch for launch in source.plan.launches if launch % 2)
    ((_, primer, *_),) = source.l2_states(
        [sample], replace(PRESETS["turing"], l2_bytes=1 << 15), L2Layout.of_size(1 << 15)
    )
    assert (synthetic.GLOBAL_BASE // 128 in primer.lines()[0]) == is_warm


@pytest.mark.parametrize(("slowdown", "is_warm"), [(1.02, True), (1.5, False)])
def test_a_sample_that_the_profile_shows_warming_up_is_not_taken_to_be_warm(tmp_path, slowdown, is_warm):
    times = [1000, int(1000 * slowdown), 1000, 1000]
    made = gcl_sampler.sample(
        write_profile(tmp_path / "run.csv", [SCALE] * 4, times), plan := tmp_path / "plan"
    )
    second = made.samples[0].model_copy(update={"launch": 2, "kernel_id": 2, "cluster": 0})
    made.model_copy(update={"samples": (second,), "clusters": (0,) * 4}).save(plan)
    source = chosen(plan, [trace_once("newest", [SCALE] * 4, {"DYNAMIC_KERNEL_RANGE": "2"}, tmp_path)])
    ((_, primer, *_),) = source.l2_states([2], PRESETS["turing"], L2Layout.of_size(1 << 15))
    assert (primer.line_count > 0) == is_warm


@pytest.mark.parametrize("has_statistics", [True, False])
def test_an_offset_is_refused_with_settings_that_then_work(plan, tmp_path, has_statistics):
    program, keep = [SETUP, *PROGRAM], (lambda directory: directory) if has_statistics else drop_statistics
    first = keep(trace("newest", program, plan, tmp_path / "first")[0])
    message = refusal("simulate", plan, "--traces", first, *BUILTIN)
    assert "The tracer counted differently from the profile" in message
    source = chosen(plan, [first, keep(retrace(message, program, tmp_path / "second"))])
    assert "counted differently" in source.notes[0]
    assert traced_ids(source) == [launch + 1 for launch in source.plan.launches]


def test_an_offset_of_a_whole_period_shows_in_the_tracers_count(plan, tmp_path):
    source = chosen(plan, trace("newest", PROGRAM[:3] + PROGRAM, plan, tmp_path))
    assert "the tracer counted 123 launches, and the profile has 120" in source.notes[0]


def test_a_launch_that_the_tracer_missed_moves_only_later_ids(plan, tmp_path):
    samples = Plan.load(plan).launches
    missed = samples[-1] - 1
    assert missed not in samples
    program = PROGRAM[: missed - 1] + PROGRAM[missed:]
    source = chosen(plan, [synthetic.write_workload(tmp_path / "all", program)])
    assert traced_ids(source) == [*samples[:-1], samples[-1] - 1]
    assert "1 are only the plan's" in source.notes[0]


def test_a_sample_that_the_tracer_cannot_see_is_refused(plan, tmp_path):
    program = [kernel for kernel in PROGRAM if kernel is not SUM]
    (directory,) = trace("2024", program, plan, tmp_path)
    assert "The tracer never saw launch" in refusal("simulate", plan, "--traces", directory, *BUILTIN)


def test_renumbered_samples_are_matched_by_order_with_a_note(plan, tmp_path):
    samples = [PROGRAM[launch - 1] for launch in Plan.load(plan).launches]
    source = chosen(plan, [synthetic.write_workload(tmp_path / "some", samples, ids=range(201, 300))])
    assert traced_ids(source) == list(range(201, 201 + len(samples)))
    assert "matched by kernel, shape and order" in source.notes[0]


@pytest.mark.parametrize("change", [{"name": "_Z5otherv"}, {"block": (32, 2, 1)}])
def test_another_programs_traces_are_refused(plan, tmp_path, change):
    program = [replace(kernel, **change) for kernel in PROGRAM]
    (directory,) = trace("newest", program, plan, tmp_path)
    assert "The traces do not fit the plan" in refusal("simulate", plan, "--traces", directory, *BUILTIN)


def test_another_instance_of_a_template_is_noticed(plan, tmp_path):
    program = [replace(kernel, name="_Z5scaleIiEvPT_") if kernel is SCALE else kernel for kernel in PROGRAM]
    (note,) = chosen(plan, trace("newest", program, plan, tmp_path)).notes
    assert "scale<float> in the profile, and scale<int> in its trace" in note


@pytest.mark.parametrize("tracer", ["2024", "newest"])
def test_interleaved_contexts_are_told_apart(tmp_path, tracer):
    contexts = [1 + (kernel is SUM) for kernel in PROGRAM]
    gcl_sampler.sample(
        write_profile(tmp_path / "run.csv", PROGRAM, contexts=contexts), plan := tmp_path / "plan"
    )
    source = chosen(plan, trace(tracer, PROGRAM, plan, tmp_path, contexts))
    samples = source.plan.samples
    assert traced_ids(source) == [one.kernel_id if tracer == "newest" else one.launch for one in samples]
    assert source.notes == []


def test_contexts_that_the_profile_does_not_show_are_found(plan, tmp_path):
    contexts = [1 + (kernel is SUM) for kernel in PROGRAM]
    settings = {"DYNAMIC_KERNEL_RANGE": "1-80"}
    source = chosen(plan, [trace_once("newest", PROGRAM, settings, tmp_path, contexts)])
    expected = [contexts[:launch].count(contexts[launch - 1]) for launch in source.plan.launches]
    assert traced_ids(source) == expected
    assert "counted differently" in source.notes[0]


def test_an_archive_of_the_recording_will_do(plan, tmp_path):
    (directory,) = trace("newest", PROGRAM[:3] + PROGRAM, plan, tmp_path)
    with tarfile.open(archive := tmp_path / "traces.tar.gz", "w:gz") as packed:
        packed.add(directory, "traces")
    assert "counted 123 launches" in chosen(plan, [archive]).notes[0]


def test_damage_stops_at_a_sample_but_not_at_a_launch_before_it(tmp_path):
    made = gcl_sampler.sample(
        write_profile(tmp_path / "run.csv", PROGRAM), plan := tmp_path / "plan", lead_in=1
    )
    (directory,) = trace("2024", PROGRAM, plan, tmp_path)

    def cut_short(launch):
        path = directory / f"kernel-{launch}.trace"
        path.write_bytes(path.read_bytes()[:-700])

    cut_short(made.launches[-1] - 1)
    assert f"launch {made.launches[-1] - 1} is not used for priming" in chosen(plan, [directory]).notes[0]
    cut_short(made.launches[-1])
    with pytest.raises(InputError, match=rf"kernel-{made.launches[-1]}\.trace"):
        chosen(plan, [directory])
