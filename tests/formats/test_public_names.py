"""The options of release 0.1.0, and the functions that docs/reference.md promises, are still there."""

import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

import gcl_sampler
from gcl_sampler.simulation.settings import SimulationSettings
from tests.cli.program import run

RELEASED_OPTIONS = json.loads(Path(__file__).with_name("released_options.json").read_text())
PROMISES = (Path(__file__).parents[2] / "docs/reference.md").read_text()
PROMISED_PARAMETERS = dict(re.findall(r"^\| `(\w+)\((.*?)\)`", PROMISES, re.MULTILINE))


@pytest.mark.parametrize("command", RELEASED_OPTIONS)
def test_a_command_keeps_its_released_options(command):
    listed = set(re.findall(r"-[-\w]+", run(*command.split(), "--help").stdout))
    assert set(RELEASED_OPTIONS[command].split()) <= listed


def test_the_promised_functions_are_the_exported_ones():
    exported = {name for name in dir(gcl_sampler) if inspect.isfunction(getattr(gcl_sampler, name))}
    assert exported == set(PROMISED_PARAMETERS)


@pytest.mark.parametrize("name", PROMISED_PARAMETERS)
def test_a_function_takes_its_promised_parameters(name):
    positional, _, keywords = (
        re.findall(r"(\w+)(?:=[^,]+)?", part) for part in PROMISED_PARAMETERS[name].partition("*")
    )
    parameters = inspect.signature(getattr(gcl_sampler, name)).parameters
    accepted = set(parameters)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        accepted |= {field.name for field in fields(SimulationSettings)}
    assert list(parameters)[: len(positional)] == positional
    assert set(keywords) <= accepted
