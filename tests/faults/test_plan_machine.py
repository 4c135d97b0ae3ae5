"""Random sequences of commands on one directory, which also holds files of the user's."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import gcl_sampler
from tests.cli.program import refusal, run
from tests.faults.plan_sequences import CYCLES, LAUNCHES, write
from tests.report.pages import page_data
from tests.simulation.workloads import kernels
from tests.traces import synthetic

FOREIGN = [
    *("notes.txt", "logs/1/train.log", "logs/2/failure.txt", "logs.a/3/outcome.json", "results.final.csv"),
    *("kernels/kernel-1.traceg", "earlier/notes.txt", ".staging-mine/data", "deployment.json"),
]
# Only the stand-in obeys `-abort_on`. The first has substitutes, and the second leaves a cluster uncovered.
CHANGES = {
    "more": "-gpgpu_n_clusters 60",
    "slower-clock": "-gpgpu_clock_domains 1000:1000:1000:3500",
    "picky": "-abort_on 1,2,3,4,5,6",
    "broken": "-abort_on 1,4,7,10",
}
PLANS = st.fixed_dictionaries(
    {
        "traces": st.sampled_from(["app", "other"]),
        "method": st.sampled_from(["exact", "gcl"]),
        "seed": st.integers(0, 1),
    }
)
SIMULATIONS = st.fixed_dictionaries(
    {
        "simulator": st.sampled_from(["accel-sim", "builtin"]),
        "gpu": st.sampled_from(["turing", "ampere"]),
        "change": st.sampled_from([None, None, *CHANGES]),
        "launch_latency": st.sampled_from([0, 500]),
        "prime": st.booleans(),
        "sweeps": st.dictionaries(st.sampled_from("ab"), st.sampled_from(list(CHANGES)), max_size=2),
    }
)


class Commands(RuleBasedStateMachine):
    """`asked` is the setup that `estimate` must name, or None if it must refuse."""

    def __init__(self, home, fresh_run, seen):
        super().__init__()
        self.home, self.fresh_run, self.seen = home, fresh_run, seen
        self.plan = Path(tempfile.mkdtemp(dir=home.path))
        self.foreign = {write(self.plan / name, f"my {name}"): f"my {name}" for name in FOREIGN}
        self.results, self.asked = set(), None

    @initialize(choice=PLANS, simulation=SIMULATIONS)
    def start(self, choice, simulation):
        self.run(choice, simulation)

    @rule(choice=PLANS, gpu=st.sampled_from(["turing", "ampere"]))
    def sample(self, choice, gpu):
        before = gcl_sampler.Plan.load(self.plan)
        if gcl_sampler.sample(**self._sampling(choice), gpu=gpu, jobs=1) != before:
            self.asked = None

    @rule(choice=PLANS, simulation=SIMULATIONS)
    def run(self, choice, simulation):
        if finished := self._attempt(gcl_sampler.run, simulation, **self._sampling(choice)):
            self._check_simulation(finished.simulation)
            self._check_estimate(finished.estimates.as_json())
            self._check_page(finished.report)

    @rule(simulation=SIMULATIONS)
    def simulate(self, simulation):
        if finished := self._attempt(gcl_sampler.simulate, simulation, plan=self.plan):
            self._check_simulation(finished)

    @rule()
    def simulate_on_a_simulator_that_always_fails(self):
        self.home.stand_in.behave(dict.fromkeys(LAUNCHES, "abort"))
        with pytest.raises(gcl_sampler.SimulationError):
            gcl_sampler.simulate(self.plan, **self.home.stand_in.options, launch_latency=7)
        self.home.stand_in.behave(cycles=CYCLES)
        self.asked = None

    @rule()
    def report(self):
        self._check_page(gcl_sampler.write_report(self.plan))

    @invariant()
    def estimate_answers_the_last_question_or_none(self):
        if self.asked is None:
            refusal("estimate", self.plan)
            self.seen.add("no results")
            return
        printed = run("estimate", self.plan, "--json").json
        assert named(printed["question"]) == self.asked
        self._check_estimate(printed)

    @invariant()
    def no_file_of_the_users_changes_and_no_results_are_lost(self):
        assert {path: path.read_text() for path in self.foreign} == self.foreign
        present = {path.read_bytes() for path in self.plan.rglob("results*.csv")}
        assert self.results <= present
        self.results = present

    def _sampling(self, choice):
        return choice | {"traces": self.home.path / choice["traces"], "output": self.plan}

    def _attempt(self, command, simulation, **arguments):
        """What the command has to show, which is nothing if its baseline failed."""
        external = simulation["simulator"] == "accel-sim"
        gpu = ["stand-in/gpgpusim.config" if external else simulation["gpu"]]
        gpu += [f"{simulation['change']}.config"] if simulation["change"] else []
        self.asked = (
            simulation["simulator"],
            " + ".join(gpu),
            simulation["launch_latency"],
            simulation["prime"],
        )
        sweeps = {
            name: [self.home.path / f"{change}.config"] for name, change in simulation["sweeps"].items()
        }
        try:
            return command(**arguments, **options_of(self.home, self.asked), sweeps=sweeps)
        except gcl_sampler.SimulationError as error:
            assert external and {"broken", "picky"} & {simulation["change"], *simulation["sweeps"].values()}
            self.seen.add("a sweep failed" if hasattr(error, "finished") else "the baseline failed")
            return getattr(error, "finished", None)

    def _fresh(self, question):
        files = (self.plan / name for name in ("plan.json", "launches.npz"))
        return self.fresh_run(*(file.read_bytes() for file in files), named(question))

    def _check_estimate(self, printed):
        fresh = self._fresh(printed["question"])
        figures = fresh.keys() - {"question", "notes"}
        assert {name: printed[name] for name in figures} == {name: fresh[name] for name in figures}

    def _check_simulation(self, simulation):
        baseline = self._fresh(simulation.baseline.provenance.as_json())["cycles"]["estimate"]
        for one in (simulation.baseline, *simulation.sweeps.values()):
            fresh = self._fresh(one.provenance.as_json())
            cycles = fresh["cycles"]["estimate"]
            assert (one.cycles, one.ratio, one.speedup) == pytest.approx(
                (cycles, cycles / baseline, fresh["speedup"])
            )

    def _check_page(self, path):
        data = page_data(path)
        if any("left out: was simulated against" in caveat for caveat in data["caveats"]):
            self.seen.add("an old sweep")
        if self.asked is None:
            return
        baseline = json.loads((self.plan / "results.json").read_text())
        assert data["cards"][0]["value"] == f"{self._fresh(baseline)['cycles']['estimate']:,.0f}"
        if configs := data["configs"]:
            cycles = next(row["values"] for row in configs["metrics"] if row["label"] == "Cycles")
            for label, shown in zip(configs["labels"][1:], cycles[1:], strict=True):
                sweep = json.loads((self.plan / f"results.{label}.json").read_text())
                # Every sweep here is one more config on top of its baseline, and differs in nothing else.
                gpu = baseline["gpu_label"].split(" + ")
                assert set(gpu) <= set(sweep["gpu_label"].split(" + "))
                assert named(sweep | {"gpu_label": baseline["gpu_label"]}) == self.asked
                assert shown == pytest.approx(self._fresh(sweep)["cycles"]["estimate"], rel=1e-5)
                self.seen.add("a sweep on the page")


def named(question):
    return question["simulator"], question["gpu_label"], question["launch_latency"], question["primed"]


def options_of(home, setup):
    simulator, gpu, launch_latency, prime = setup
    first, *changes = gpu.split(" + ")
    configs = [home.path / name for name in changes]
    if simulator == "accel-sim":
        options = {"binary": home.stand_in.binary, "configs": [home.path / first, *configs]}
    else:
        options = {"gpu": first, "configs": configs}
    return options | {"simulator": simulator, "launch_latency": launch_latency, "prime": prime, "jobs": 1}


def test_no_sequence_of_commands_loses_a_file_or_prints_a_figure_of_another_run(home):
    synthetic.write_workload(home.path / "other", kernels(4)[::-1])
    for name, line in CHANGES.items():
        home.config(name, line)

    @cache
    def fresh_run(plan, table, setup):
        """The same samples, simulated alone in an empty directory, with an empty cache of results."""
        directory = Path(tempfile.mkdtemp(dir=home.path))
        (directory / "plan.json").write_bytes(plan)
        (directory / "launches.npz").write_bytes(table)
        with patch.dict(os.environ, XDG_CACHE_HOME=str(home.path / "fresh")):
            shutil.rmtree(home.path / "fresh" / "gcl-sampler" / "results", ignore_errors=True)
            with suppress(gcl_sampler.SimulationError):
                gcl_sampler.simulate(directory, **options_of(home, setup))
        return gcl_sampler.estimate(directory).as_json()

    seen = set()
    # Shrinking would replay minutes of simulation, and eight steps are short enough to read as they are.
    budget = settings(
        max_examples=8,
        stateful_step_count=8,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(1)(lambda: Commands(home, fresh_run, seen)), settings=budget)
    # Which of the hard cases a seed reaches depends on Hypothesis's release, but it must reach some.
    assert len(seen) >= 2
