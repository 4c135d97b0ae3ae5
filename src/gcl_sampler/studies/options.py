"""The options of a study file: those of `run`, under their Python names or their command-line spellings."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans.ratios import counters_named
from gcl_sampler.sampling import SamplingSettings
from gcl_sampler.sampling.methods import METHODS
from gcl_sampler.simulation.registry import SIMULATORS
from gcl_sampler.simulation.settings import SimulationSettings
from gcl_sampler.support.budget import parse_budget
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.located_yaml import YamlValue, nearest_hint

SIMULATION_TYPES = {field.name: field.type for field in dataclasses.fields(SimulationSettings)}
del SIMULATION_TYPES["sweeps"]  # a study has designs instead
SAMPLING_TYPES: dict[str, Any] = {
    "encoder": str,
    "method": str,
    "target_error": float,
    "seed": int,
    "skip_damaged": bool,
}
_TYPES = SIMULATION_TYPES | SAMPLING_TYPES | {"budget": str, "mlflow": bool}
STUDY_KEYS = tuple(_TYPES)
DESIGN_KEYS = ("gpu", "configs", "binary", "simulator", "launch_latency")
WORKLOAD_KEYS = ("traces", "profile", "target_error", "skip_damaged")

_LISTS = ("configs", "counters")
_SPELLINGS = {"config": "configs", "counter": "counters"}
_CHOICES: dict[str, Collection[str]] = {"simulator": SIMULATORS, "method": METHODS}
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number"}


def keyed(mapping: YamlValue, what: str, valid: Collection[str]) -> dict[str, YamlValue]:
    """The mapping's values by key. Keys may have any letter case, and `-` or a space for `_`."""
    values: dict[str, YamlValue] = {}
    lines: dict[str, int] = {}
    for key, value in mapping.entries(what):
        written = key.text("a key")
        name = "_".join(written.lower().replace("-", " ").split())
        name = _SPELLINGS.get(name, name)
        if name not in valid:
            raise key.error(f"{written[:100]} is not a key of {what}.", _unknown_key_hint(name, valid))
        if name in lines:
            raise key.error(f"{name} is in {what} twice; it is also on line {lines[name]}.")
        values[name], lines[name] = value, key.line
    return values


def _unknown_key_hint(name: str, valid: Collection[str]) -> str:
    if name in ("sweep", "sweeps"):
        return "List each one under `designs`."
    if name.startswith("no_") and name[3:] in _TYPES:
        return f"Write `{name[3:]}: false`."
    if name in STUDY_KEYS:
        return "It applies to the whole study, so it belongs at the top level."
    if name.startswith(("gpgpu_", "trace_opcode", "dram_")):
        return "Put the simulator's own options in a config file, and list that under `configs`."
    return nearest_hint(name, valid, "keys")


def read_options(values: Iterable[tuple[str, YamlValue]]) -> dict[str, Any]:
    """Each value as the Python functions take it. `null` leaves an option at its default."""
    options = {}
    for name, value in values:
        # A blank is more likely a script's unset variable than a wish for the default.
        if not value.is_empty or (value.is_blank and name not in _LISTS):
            with value.blamed():
                options[name] = _check(name, _convert(name, value))
    return options


def _convert(name: str, value: YamlValue) -> Any:
    if name == "configs":
        return tuple(existing_path(item, "a config") for item in value.items())
    if name == "counters":
        return tuple(entry for item in value.items() for entry in _counter_entries(item))
    if name == "profile":
        return existing_path(value, name)
    text = value.text(name)
    if name == "binary":
        # A bare name may be that of a program on PATH.
        return existing_path(value, name) if "/" in text or _path(value, name).exists() else text
    if name == "encoder":
        return text if ":/" in text else str(existing_path(value, name))
    if name == "gpu" and text.lower() in PRESETS:
        return text.lower()
    if name in ("gpu", "scheduler"):
        is_file = os.path.isfile if name == "scheduler" else os.path.exists
        return str(_path(value, name)) if is_file(_path(value, name)) else text
    return _typed(name, text.removesuffix("%").strip() if name == "target_error" else text)


def _counter_entries(item: YamlValue) -> list[str]:
    """A ratio may also be written as `NAME: A/B`."""
    if not item.is_mapping:
        return [item.text("a counter")]
    return [f"{name.text('a name')}={formula.text('a ratio')}" for name, formula in item.entries("counters")]


def _typed(name: str, text: str) -> Any:
    declared = _TYPES[name]
    bare = get_args(declared)[0] if hasattr(declared, "__metadata__") else declared
    kind = next((kind for kind in _TYPE_WORDS if kind in (bare, *get_args(bare))), str)
    try:
        return TypeAdapter(kind).validate_python(text)
    except ValidationError:
        raise InputError(f"{name} is {text[:60]!r}, but must be {_TYPE_WORDS[kind]}.") from None


def _check(name: str, value: Any) -> Any:
    """Check the value now, while its line is known."""
    if name in _CHOICES and value.lower() not in _CHOICES[name]:
        raise InputError(
            f"there is no {name} {value[:60]}.", hint=nearest_hint(value, _CHOICES[name], f"{name}s")
        )
    if name == "jobs" and value < 1:
        raise InputError("jobs must be 1 or more.")
    if name == "budget":
        parse_budget(value)
    elif name == "counters":
        counters_named(value)
    elif name in ("seed", "target_error"):
        SamplingSettings(**{name: value})
    elif name in SIMULATION_TYPES:
        SimulationSettings(**{name: value})
    return value


def _path(value: YamlValue, what: str) -> Path:
    text = os.path.expandvars(os.path.expanduser(value.text(what)))  # noqa: PTH111  Path's raises on `~nobody`
    return value.path.absolute().parent / text.replace("\0", "")


def existing_path(value: YamlValue, what: str) -> Path:
    """A path in the study file is relative to that file, and may use `~` and environment variables."""
    path = _path(value, what)
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises on long names
        beside = (
            [one.name for one in path.parent.iterdir()] if os.access(path.parent, os.R_OK | os.X_OK) else []
        )
        hint = "Paths are relative to the study file."
        if beside and (nearest := nearest_hint(path.name, beside, "files")).startswith("The nearest"):
            hint = f"{hint} {nearest}"
        raise value.error(f"{str(path)[:300]} does not exist.", hint)
    return path
