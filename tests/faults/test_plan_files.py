"""Sequences of commands that used to lose files, or to get stuck on them."""

import errno
import shutil

import pytest

import gcl_sampler
from gcl_sampler.plans import reduced_list
from tests.cli.program import refusal, run
from tests.faults.plan_sequences import EXACT, TOTAL, files_under, write
from tests.formats.release import unpack


@pytest.mark.parametrize(
    "name",
    [
        "results.csv",
        "results.json",
        "report.html",
        "plan.json",
        "launches.npz",
        "tracer.env",
        "results.a.csv",
    ],
)
def test_run_refuses_to_replace_a_file_of_the_users(home, name):
    write(home.plan / name, "launch,cycles\n1,5\n")
    before = files_under(home.plan)
    message = refusal("run", home.traces, "-o", home.plan, "--sweep", "a=ampere")
    assert f"{name}: is not an earlier output" in message
    assert files_under(home.plan) == before


def test_the_users_files_among_ours_stay_where_they_are(home):
    names = ["logs/1/train.log", "logs/2/outcome.json", "logs/3/failure.txt", "kernels/kernel-1.traceg"]
    names += [".staging-mine/data", "earlier/notes.txt", "results.final.csv", "deployment.json"]
    mine = {write(home.plan / name, "{}"): b"{}" for name in names}
    home.run()
    mine[write(home.plan / "logs" / str(home.samples()[0]) / "notes.txt", "{}")] = b"{}"
    home.accel_sim()
    home.sample("--seed", 5, "--gpu", "ampere")
    assert mine.items() <= files_under(home.plan).items()


def test_a_log_of_the_users_under_one_of_our_names_costs_only_our_log(home):
    home.sample()
    log = write(home.plan / "logs" / str(home.samples()[0]) / "accel-sim.log", "mine")
    assert "the logs of 1 of 3 launches are not kept" in home.accel_sim().stderr
    assert log.read_text() == "mine" and home.estimate()["cycles"]["estimate"] == TOTAL


@pytest.mark.parametrize("given", ["", "kernelslist.g", "kernels/kernel-sample-{}.traceg"])
def test_a_plan_is_not_sampled_onto_itself(home, given):
    home.sample()
    before = files_under(home.plan)
    refusal("sample", home.plan / given.format(home.samples()[0]), "-o", home.plan)
    assert files_under(home.plan) == before


@pytest.mark.parametrize("output", ["app", "app/traces"])
def test_a_plan_among_its_traces_is_never_taken_for_the_program(home, output):
    before = files_under(home.traces)
    for plan in (output, output, "q"):
        arguments = (home.path / "app", "-o", home.path / plan, *EXACT, *home.stand_in.arguments)
        assert run("run", *arguments, "--json").json["cycles"]["estimate"] == TOTAL
    assert before.items() <= files_under(home.traces).items()


def test_an_empty_output_is_refused_by_every_command_and_function(home, monkeypatch):
    home.sample()
    monkeypatch.chdir(write(home.path / "work" / "keep", "").parent)
    commands = [("sample", home.traces), ("run", home.traces), ("report", home.plan)]
    for command in [*commands, ("deploy", "released", home.traces), ("proxy", home.traces, "--launch", 1)]:
        assert "name is empty" in refusal(*command, "-o", "")
    for function, (_, given) in zip(("sample", "run", "write_report"), commands, strict=True):
        with pytest.raises(gcl_sampler.InputError, match="name is empty"):
            getattr(gcl_sampler, function)(given, "")
    assert [path.name for path in (home.path / "work").iterdir()] == ["keep"]


def test_report_deploy_and_proxy_replace_their_own_outputs_and_nothing_else(home, monkeypatch):
    monkeypatch.chdir(home.path)
    home.run()
    for command, name in [
        (("report", home.plan, "-o", "out/page.html"), "out/page.html"),
        (("report", home.plan, "--daisen", "out/waits.db"), "out/waits.db"),
        (("deploy", "released", home.traces, "-o", "out", "-j", 1), "out/app/deployment.json"),
        (("proxy", home.traces, "--launch", 1, "-o", "mini"), "mini/trace/notes.txt"),
    ]:
        run(*command)
        run(*command)
        mine = write(home.path / name, "mine")
        assert mine.name in refusal(*command)
        assert mine.read_text() == "mine"


def test_another_simulators_results_are_kept_whole_with_their_plan_and_logs(home):
    home.sample()
    home.accel_sim()
    assert "the earlier results are kept in" in home.simulate().stderr
    assert home.estimate()["simulator"] == "builtin"
    (earlier,) = (home.plan / "earlier").iterdir()
    kept = run("estimate", earlier, "--json").json
    assert (kept["simulator"], kept["cycles"]["estimate"]) == ("accel-sim", TOTAL)
    assert len(list(earlier.glob("logs/*/accel-sim.log"))) == 3
    assert not list(home.plan.glob("logs/*/accel-sim.log"))


def test_going_back_and_forth_keeps_each_result_once_and_a_rerun_keeps_none(home):
    home.run()
    home.run()
    home.simulate()
    home.sample()
    assert not (home.plan / "earlier").exists() and (home.plan / "report.html").exists()
    for _ in range(2):
        home.accel_sim()
        home.simulate()
    assert len(list((home.plan / "earlier").iterdir())) == 2


def test_the_first_releases_directory_is_known_as_ours_and_its_results_are_kept(home):
    plan = unpack(home.path / "release") / "plan"
    results = {name: (plan / name).read_bytes() for name in ("results.csv", "results.slow-l2.csv")}
    run("run", plan.with_name("traces"), "-o", plan, "--gpu", "volta", "-j", 1)
    (earlier,) = (plan / "earlier").iterdir()
    assert {name: (earlier / name).read_bytes() for name in results} == results
    assert list(earlier.glob("logs.slow-l2/*/outcome.json")) and not (plan / "logs.slow-l2").exists()


@pytest.mark.parametrize("copied_bytes", [0, 1 << 20], ids=["linked", "copied"])
def test_a_plan_that_moves_with_its_traces_keeps_its_reduced_list(home, monkeypatch, copied_bytes):
    monkeypatch.setattr(reduced_list, "MAX_COPIED_BYTES", copied_bytes)
    monkeypatch.setattr("gcl_sampler.simulation.reduced_list.MAX_MOVED_BYTES", copied_bytes)
    run("sample", home.traces, "-o", home.path / "app" / "plan", *EXACT)
    plan = (home.path / "app").rename(home.path / "moved") / "plan"
    listed = [plan / name for name in (plan / "kernelslist.g").read_text().split() if "Memcpy" not in name]
    assert all(path.is_file() for path in listed)
    assert sum(path.is_symlink() for path in listed) == (0 if copied_bytes else 3)
    assert run("simulate", plan, *home.stand_in.arguments, "--json").json["estimated_cycles"] == TOTAL


def test_a_rerun_mends_a_damaged_table_and_follows_traces_that_moved(home):
    home.run()
    write(home.plan / "launches.npz", "PK")
    home.traces = home.traces.rename(home.path / "moved")
    home.run()
    assert home.simulate("--json").json["cached"] == 3 and not (home.plan / "earlier").exists()


@pytest.mark.parametrize("trouble", ["a file in its place", "full"])
def test_the_work_finishes_without_a_cache(home, monkeypatch, trouble):
    home.sample()
    if trouble == "full":

        def copy(source, target, **_):
            if "/cache/" in str(target):
                raise OSError(errno.ENOSPC, "No space left on device", target)
            return real(source, target)

        real = shutil.copyfile
        monkeypatch.setattr(shutil, "copyfile", copy)
    else:
        write(home.path / "cache" / "gcl-sampler" / "results", "")
    (note,) = [line for line in home.accel_sim().stderr.splitlines() if "the cache" in line]
    assert "[" not in note and ("No space left on device." in note) == (trouble == "full")
    assert home.estimate()["cycles"]["estimate"] == TOTAL
    assert len(list(home.plan.glob("logs/*/accel-sim.log"))) == 3


DAMAGE = {
    "another digit": lambda entry: write(
        entry / "outcome.json", (entry / "outcome.json").read_text().replace('"cycles": ', '"cycles": 9')
    ),
    "no object": lambda entry: write(entry / "outcome.json", "[1]"),
    "milestones cut short": lambda entry: write(entry / "milestones.npz", "PK"),
    "a file": lambda entry: (shutil.rmtree(entry), write(entry, "")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_entry_is_simulated_again_and_mended(home, damage):
    home.sample()
    before = home.simulate("--json").json["estimated_cycles"]
    damage(next((home.path / "cache" / "gcl-sampler" / "results").iterdir()))
    for jobs in (1, 0):
        printed = home.simulate("--json").json
        assert (printed["simulated"], printed["estimated_cycles"]) == (jobs, before)
