"""The options of a simulation, declared once for the Python functions and the commands alike.

Every command imports this module at its start, so it must stay light.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from gcl_sampler.simulation.registry import BINARY_VARIABLES, SIMULATORS
from gcl_sampler.support.errors import InputError

MAX_LAUNCH_LATENCY = 10_000_000


@dataclass(frozen=True)
class Flag:
    """How the command line spells an option. `collect` turns a repeated one's words into its value."""

    spelling: str
    help: str
    metavar: str | None = None
    collect: Callable[[Sequence[str]], Any] | None = None


def _parse_sweeps(arguments: Sequence[str]) -> dict[str, list[Path]]:
    sweeps: dict[str, list[Path]] = {}
    for argument in arguments:
        name, _, files = argument.partition("=")
        if not all(files.split(",")):
            raise InputError(f"--sweep {argument} is not NAME=FILE[,FILE].")
        if name.lower() in map(str.lower, sweeps):
            raise InputError(f"two sweeps are named {name}.")
        sweeps[name] = [Path(file).expanduser() for file in files.split(",")]
    return sweeps


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    """The options without a `Flag` are those that `sample` has too."""

    simulator: Annotated[
        str | None,
        Flag(
            "--simulator",
            "Default: the one whose binary is given or configured, or else the built-in model.",
            "|".join(SIMULATORS),
        ),
    ] = None
    binary: Annotated[
        Path | str | None,
        Flag("--binary", f"The simulator. Default: ${' or $'.join(BINARY_VARIABLES.values())}.", "PATH"),
    ] = None
    configs: Annotated[
        Sequence[Path | str],
        Flag(
            "--config", "Describes the GPU, or changes some of its options. Repeat for more.", "FILE", tuple
        ),
    ] = ()
    gpu: str | None = None
    sweeps: Annotated[
        Mapping[str, Sequence[Path | str]] | None,
        Flag(
            "--sweep",
            "Another GPU, by config files or a preset, into results.NAME.csv. Repeat for more.",
            "NAME=FILE,FILE",
            _parse_sweeps,
        ),
    ] = None
    launch_latency: Annotated[
        int | None, Flag("--launch-latency", "Fixed cycles for each launch. Default: the config's.", "N")
    ] = None
    prime: Annotated[bool, Flag("--prime/--no-prime", "Warm L2 as the program had, before each sample.")] = (
        True
    )
    counters: Annotated[
        Sequence[str],
        Flag(
            "--counter",
            "A further counter of the simulator's, or a ratio of counters such as NAME=A/B. Repeat for more.",
            "NAME",
            tuple,
        ),
    ] = ()
    milestones: Annotated[
        bool | None,
        Flag(
            "--milestones/--no-milestones",
            "Record why warps waited. Default: yes with the built-in model, which alone can.",
        ),
    ] = None
    shrink: Annotated[
        bool | None,
        Flag(
            "--shrink/--no-shrink",
            "Simulate only part of each long sample, and scale its result back. "
            "Default: wherever the target error allows it.",
        ),
    ] = None
    full: Annotated[
        bool, Flag("--full", "Simulate every launch, whole and in order, to validate a sampled result.")
    ] = False
    timeout: Annotated[
        float | None, Flag("--timeout", "Replace a sample that takes longer than this.", "SECONDS")
    ] = None
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.full and self.shrink:
            raise InputError("--full simulates every launch whole, so it cannot go with --shrink.")
        if self.timeout is not None and not 0 < self.timeout < 1e9:
            raise InputError("--timeout must be a positive number of seconds.")
        if self.launch_latency is not None and not 0 <= self.launch_latency <= MAX_LAUNCH_LATENCY:
            raise InputError(f"--launch-latency must be from 0 to {MAX_LAUNCH_LATENCY:,} cycles.")
