"""`make test-gpu`: the real tool on a real GPU. Each driver also checks its own results against NumPy."""

import json
import os
import sys
from pathlib import Path

import pytest

from gcl_sampler.emulator.machine import KNOWN_BINARY_VERSIONS
from gcl_sampler.plans.plan import Plan
from gcl_sampler.traces import Launch, summarise
from gcl_sampler.traces.touched import open_second_pass
from gcl_sampler.tracing.cuda import CudaDriver
from tests.tracing import comparison, toy

pytestmark = pytest.mark.skipif(
    not os.environ.get("GCL_SAMPLER_TEST_GPU"), reason="needs a GPU: run `make test-gpu NVBIT_PATH=…`"
)

WORKLOADS = Path(__file__).parents[2] / "tracer/workloads"
# The order of their atomics decides a queue's order, or the last bits of a sum and so when a solver stops.
RACY = ("bfs", "cg", "kmeans")


@pytest.fixture
def on_gpu(cli, tmp_path):
    def run(program, name, *options):
        allocations, runner = tmp_path / f"{name}.json", Path(__file__).with_name("hardware_run.py")
        command = sys.executable, runner, WORKLOADS / f"{program}.py", allocations
        cli("trace", *options, "-o", tmp_path / name, "--", *command, timeout=3600)
        return comparison.Tracing(toy.launches_of(tmp_path / name), json.loads(allocations.read_text()))

    return run


def thread_instructions(tracing):
    return sum(summarise(launch).thread_instructions for launch in tracing.launches)


@pytest.mark.parametrize("program", sorted(path.stem for path in WORKLOADS.glob("*.py")))
def test_the_gpu_executes_what_the_emulator_does(on_gpu, tmp_path, program):
    traced, version = on_gpu(program, "whole", "--whole"), CudaDriver().binary_version
    if version not in KNOWN_BINARY_VERSIONS:
        pytest.skip(f"the traced program's results are right, but sm_{version} cannot be emulated")
    emulated = comparison.emulated(WORKLOADS / f"{program}.py", tmp_path / "emulated", version)
    if program in RACY:
        assert thread_instructions(traced) == pytest.approx(thread_instructions(emulated), rel=0.05)
        traced, emulated = (each._replace(launches=each.launches[:1]) for each in (traced, emulated))
    assert list(comparison.differences(traced, emulated)) == []


def test_the_two_passes_give_the_launches_of_a_whole_tracing(on_gpu, cli, tmp_path):
    whole, first = on_gpu("gaussian", "whole", "--whole"), on_gpu("gaussian", "first")
    assert thread_instructions(first) == thread_instructions(whole)
    cli("sample", tmp_path / "first", "-o", tmp_path / "plan")
    second, plan = on_gpu("gaussian", "second", "--plan", tmp_path / "plan"), Plan.load(tmp_path / "plan")
    stored = open_second_pass(tmp_path / "second", plan.traces_digest)
    numbers = [sample.launch for sample in plan.samples]
    found = second._replace(launches=[Launch.from_file(stored.trace(number)) for number in numbers])
    expected = whole._replace(launches=[whole.launches[number - 1] for number in numbers])
    assert list(comparison.differences(found, expected)) == []
    assert all(stored.history(number).line_count for number in numbers if number > 1)
