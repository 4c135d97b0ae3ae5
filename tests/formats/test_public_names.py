"""What release 0.1.0 made public still works.

released_interface.json was recorded from that release. A "?" marks a parameter that had a default.
"""

import dataclasses
import inspect
import json
import re
from operator import attrgetter
from pathlib import Path

import pytest

import gcl_sampler
from gcl_sampler.emulator import Device
from gcl_sampler.simulation.settings import SimulationSettings
from tests.cli.program import run
from tests.formats.release import unpack

ROOT = Path(__file__).parents[2]
RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_text())


@pytest.fixture
def _among_the_releases_files(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    launches = range(1, gcl_sampler.Plan.load("plan").launch_count + 1)
    Path("truth.csv").write_text("launch,cycles\n" + "".join(f"{n},{1000 + n}\n" for n in launches))


@pytest.mark.parametrize("command", RELEASED["options"])
def test_a_command_keeps_its_options(command):
    listed = set(re.findall(r"-[-\w]+", run(*command.split(), "--help").stdout))
    assert set(RELEASED["options"][command].split()) <= listed


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        *((gcl_sampler, *entry) for entry in RELEASED["functions"].items()),
        *((Device, *entry) for entry in RELEASED["device"].items()),
    ],
    ids=[*RELEASED["functions"], *RELEASED["device"]],
)
def test_a_function_takes_its_parameters_in_order_and_needs_no_more(owner, name, parameters):
    before_star, _, after_star = parameters.partition("*")
    positional, keywords = re.findall(r"\w+", before_star), set(re.findall(r"\w+", after_star))
    today = inspect.signature(getattr(owner, name)).parameters
    named = [one for one in today.values() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    accepted = set(today)
    if any(one.kind is one.VAR_KEYWORD for one in today.values()):
        accepted |= {field.name for field in dataclasses.fields(SimulationSettings)}
    assert [one.name for one in named if one.kind != one.KEYWORD_ONLY][: len(positional)] == positional
    assert keywords <= accepted
    assert {one.name for one in named if one.default is one.empty} <= set(parameters.split(", "))


def key_paths(document, prefix=""):
    if isinstance(document, list):
        for value in document:
            yield from key_paths(value, prefix)
    elif isinstance(document, dict):
        for key, value in document.items():
            yield prefix + key
            yield from key_paths(value, f"{prefix}{key}.")


@pytest.mark.usefixtures("_among_the_releases_files")
@pytest.mark.parametrize("command", RELEASED["json_keys"])
def test_a_command_keeps_the_keys_of_its_json(command):
    printed = run(*command.split(), "--json").json
    assert set(RELEASED["json_keys"][command].split()) - set(key_paths(printed)) == set()


@pytest.mark.usefixtures("_among_the_releases_files")
def test_results_and_errors_keep_their_attributes():
    inspection = gcl_sampler.inspect("traces", jobs=1)
    finished = gcl_sampler.run("traces", "new", sweeps={"slow": ["slow-l2.config"]}, shrink=False, jobs=1)
    scores = gcl_sampler.evaluate("traces", "truth.csv", methods=["gcl"], seeds=1, jobs=1)
    with pytest.raises(gcl_sampler.InputError) as refusal:
        gcl_sampler.Plan.load("nowhere")
    promised = [
        (inspection, "skipped"),
        (inspection.launches[0], "launch name grid block warp_instructions thread_instructions"),
        (finished, "report simulation.plan.launches estimates.metrics estimates.speedup estimates.notes"),
        (finished.simulation.baseline, "results cycles ratio"),
        (finished.simulation.sweeps["slow"], "results cycles ratio"),
        (finished.estimates["cycles"], "estimate low high"),
        (scores["gcl"], "error_percent worst_error_percent speedup samples coverage half_width_percent"),
        (scores["gcl"], "metric_errors"),
        (gcl_sampler.compare(["new", "plan"]), "to_json"),
        (refusal.value, "cause path line"),
    ]
    for result, names in promised:
        attrgetter(*names.split())(result)  # raises AttributeError for one that is gone
    assert issubclass(gcl_sampler.InputError, gcl_sampler.GclError)
    assert issubclass(gcl_sampler.SimulationError, gcl_sampler.GclError)


def test_make_keeps_its_targets():
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("make/*.mk")])
    assert set(RELEASED["make"].split()) <= set(re.findall(r"^([\w-]+):", rules, re.MULTILINE))


def test_the_manual_promises_exactly_the_exported_functions():
    section = (ROOT / "docs/reference.md").read_text().partition("### Python")[2]
    exported = {name for name in dir(gcl_sampler) if inspect.isfunction(getattr(gcl_sampler, name))}
    assert set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) == exported
