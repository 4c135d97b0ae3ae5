"""The options that `simulate` and `run` share, and how they show what was simulated."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcl_sampler.support.console import print_table, printable
from gcl_sampler.support.errors import InputError

if TYPE_CHECKING:
    from gcl_sampler.workflows.simulate import Configuration, Simulation

Simulator = Annotated[
    str | None,
    typer.Option(
        "--simulator",
        metavar="accel-sim|hyfiss|builtin",
        help="Default: the one whose binary is given or configured, or else the built-in model.",
    ),
]
Binary = Annotated[
    Path | None,
    typer.Option(
        "--binary",
        metavar="PATH",
        help="The simulator. Default: $GCL_SAMPLER_ACCEL_SIM or $GCL_SAMPLER_HYFISS.",
    ),
]
Configs = Annotated[
    list[Path] | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Describes the GPU, or changes some of its options. Repeat for more files.",
    ),
]
Sweeps = Annotated[
    list[str] | None,
    typer.Option(
        "--sweep",
        metavar="NAME=FILE,FILE",
        help="Another GPU, by config files or a preset, into results.NAME.csv. Repeat for more.",
    ),
]
LaunchLatency = Annotated[
    int | None,
    typer.Option(
        "--launch-latency", metavar="N", help="Fixed cycles for each launch. Default: the config's."
    ),
]
Prime = Annotated[
    bool, typer.Option("--prime/--no-prime", help="Warm L2 as the program had, before each sample.")
]
Counters = Annotated[
    list[str] | None,
    typer.Option("--counter", metavar="NAME", help="A further counter of the simulator's. Repeat for more."),
]
Milestones = Annotated[
    bool | None,
    typer.Option(
        "--milestones/--no-milestones",
        help="Record why warps waited. Default: yes with the built-in model, which alone can.",
        show_default=False,
    ),
]
Shrink = Annotated[
    bool, typer.Option("--shrink", help="Cut long samples' loops short, and scale their results back.")
]
Timeout = Annotated[
    float | None,
    typer.Option("--timeout", metavar="SECONDS", help="Replace a sample that takes longer than this."),
]


def parse_sweeps(arguments: Sequence[str] | None) -> dict[str, list[Path]]:
    sweeps: dict[str, list[Path]] = {}
    for argument in arguments or ():
        name, _, files = argument.partition("=")
        if not all(files.split(",")):
            raise InputError(f"--sweep {argument} is not NAME=FILE[,FILE].")
        if name.lower() in map(str.lower, sweeps):
            raise InputError(f"two sweeps are named {name}.")
        sweeps[name] = [Path(file).expanduser() for file in files.split(",")]
    return sweeps


def simulation_summary(simulation: "Simulation") -> dict[str, object]:
    def describe(one: "Configuration") -> dict[str, object]:
        return {"results": str(one.results), "gpu": one.provenance.gpu.name, "estimated_cycles": one.cycles}

    record = simulation.baseline.provenance
    return {
        "simulator": record.simulator,
        **describe(simulation.baseline),
        "primed": record.primed,
        "sample_count": len(simulation.plan.samples),
        "simulated": simulation.simulated,
        "cached": simulation.cached,
        "failures": [{"launch": launch, "cause": cause} for launch, cause in simulation.failures.items()],
        "sweeps": {name: describe(one) | {"ratio": one.ratio} for name, one in simulation.sweeps.items()},
        "notes": notes(simulation),
    }


def notes(simulation: "Simulation") -> list[str]:
    configurations = (simulation.baseline, *simulation.sweeps.values())
    return list(dict.fromkeys(note for one in configurations for note in one.provenance.notes))


def print_simulation(simulation: "Simulation") -> None:
    record, plan = simulation.baseline.provenance, simulation.plan
    gpu = "/".join(Path(record.gpu.name).parts[-2:])
    setup = f"{record.simulator}, {gpu}{', primed' * record.primed}"
    print(printable(f"Simulated {len(plan.samples):,} of {plan.launch_count:,} launches ({setup})."))
    print(printable(f"The results are in {simulation.baseline.results}."))
    if simulation.sweeps:
        named = [("(baseline)", simulation.baseline), *simulation.sweeps.items()]
        print()
        print_table(
            ["sweep", "results", "estimated cycles", "ratio"],
            [[name, one.results.name, f"{one.cycles:,.0f}", f"{one.ratio:.4f}"] for name, one in named],
            text_columns=2,
        )
