"""Give a command the options of `SimulationSettings`."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from gcl_sampler.cli import options
from gcl_sampler.simulation.settings import Flag, SimulationSettings

_SHARED_WITH_SAMPLE = {"gpu": options.Gpu, "jobs": options.Jobs, "scheduler": options.Scheduler}
_FIELDS = dataclasses.fields(SimulationSettings)


def with_simulation_options(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Add a flag for each setting. The command gets `**simulation_options`, ready for the Python API."""
    offered = [field for field in _FIELDS if field.name not in without]

    @functools.wraps(command)
    def parsing(**arguments: Any) -> None:
        for field in offered:
            if (flag := _flag(field)) and flag.collect:
                arguments[field.name] = flag.collect(arguments[field.name] or ())
        command(**arguments)

    own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
    parameters = [*own, *map(_parameter, offered)]
    parsing.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsing.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsing


def _flag(field: dataclasses.Field[Any]) -> Flag | None:
    return next((part for part in get_args(field.type) if isinstance(part, Flag)), None)


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    default = field.default
    if (flag := _flag(field)) is None:
        annotation: Any = _SHARED_WITH_SAMPLE[field.name]
    else:
        parsed = get_args(field.type)[0]
        if flag.collect:
            parsed, default = list[str] | None, None
        elif Path in get_args(parsed):
            parsed = Path | None
        option = typer.Option(flag.spelling, metavar=flag.metavar, help=flag.help, show_default=bool(default))
        annotation = Annotated[parsed, option]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


if TYPE_CHECKING:
    Counters = list[str] | None
else:
    # `import-log` has this option too.
    Counters = next(_parameter(field) for field in _FIELDS if field.name == "counters").annotation
