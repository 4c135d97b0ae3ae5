"""The parts of the reference that are made from the code, as Markdown."""

import ast
import enum
import html
import importlib
import inspect
import re
import typing
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import typer.main
import yaml

import gcl_sampler
from gcl_sampler.cli.app import build_app
from gcl_sampler.gpu import PRESETS
from gcl_sampler.gpu.timings import MODELLED_OPTIONS, preset_options
from gcl_sampler.simulation.builtin.milestones import Reason
from gcl_sampler.simulation.settings import Flag

ROOT = Path(__file__).parents[1]


def commands() -> str:
    """What `--help` prints for each command, with its options as a table."""
    return "\n\n".join(_command_sections(typer.main.get_command(build_app()), "gcl-sampler"))


def python_names() -> str:
    """Directives that make mkdocstrings show each public name."""
    names = [name for name in dir(gcl_sampler) if not name.startswith("_")]
    return "\n\n".join(f"::: gcl_sampler.{name}" for name in [*names, "emulator.device.Device"])


def stages() -> str:
    """Each stage of dvc.yaml, with the summary in its module's docstring."""
    rows = []
    for name, stage in yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"].items():
        stage = stage.get("do", stage)
        module = ast.parse((ROOT / f"src/gcl_sampler/pipeline/{name}.py").read_text())
        summary = ast.get_docstring(module).partition("\n")[0].removeprefix("Stage: ")
        outputs = [next(iter(out)) if isinstance(out, dict) else out for out in stage["outs"]]
        rows.append([_code(name), summary, _code(*stage.get("params", ())), _code(*outputs)])
    return _table(["Stage", "Summary", "Settings", "Writes"], rows)


def modelled_options() -> str:
    values = preset_options(PRESETS["turing"])
    rows = ([_code(f"-{option}"), _code(values.get(option, "1"))] for option in sorted(MODELLED_OPTIONS))
    return _table(["Option", "Value in the preset `turing`"], rows)


def reasons() -> str:
    return _table(["Code", "Reason", "Meaning"], ([one.value, one.label, one.explanation] for one in Reason))


def fields(module: str, name: str, shown: set[type]) -> str:
    """The docstring and fields of a record, and then of each record inside it that is not yet `shown`."""
    return "\n\n".join(_record_sections(getattr(importlib.import_module(module), name), shown))


def _record_sections(record: type, shown: set[type]) -> Iterator[str]:
    if record in shown:
        return
    shown.add(record)
    bases = [base for base in reversed(record.__mro__) if _is_ours(base)]
    notes = {name: note for base in bases for name, note in _field_notes(base)}
    types, annotated = typing.get_type_hints(record), typing.get_type_hints(record, include_extras=True)
    rows = [
        [_code(name), _type_text(types[name]), note or _flag_text(annotated[name])]
        for name, note in notes.items()
    ]
    docstrings = filter(None, (ast.get_docstring(_definition(base)[0]) for base in bases))
    yield f"**{record.__name__}.** {html.escape(' '.join(docstrings), quote=False)}"
    if any(note for *_, note in rows):
        yield _table(["Field", "Type", "Note"], rows)
    else:
        yield _table(["Field", "Type"], (row[:2] for row in rows))
    for name in notes:
        for inner in _records_in(types[name]):
            yield from _record_sections(inner, shown)


def _is_ours(kind: object) -> bool:
    return isinstance(kind, type) and kind.__module__.startswith("gcl_sampler.")


def _records_in(hint: object) -> Iterator[type]:
    if _is_ours(hint) and not issubclass(hint, enum.Enum):
        yield hint
    for part in typing.get_args(hint):
        yield from _records_in(part)


def _definition(record: type) -> tuple[ast.ClassDef, list[str]]:
    source = inspect.getsource(record)
    return ast.parse(source).body[0], source.splitlines()


def _field_notes(record: type) -> Iterator[tuple[str, str]]:
    """Each field's name, with its docstring, or else the comment beside it or on the line above."""
    definition, lines = _definition(record)
    for field, following in pairwise([*definition.body, None]):
        if isinstance(field, ast.AnnAssign):
            docstring = following.value.value if isinstance(following, ast.Expr) else ""
            beside = lines[field.end_lineno - 1].partition("  # ")[2]
            above = lines[field.lineno - 2].strip()
            yield field.target.id, docstring or beside or (above[2:] if above.startswith("# ") else "")


def _flag_text(hint: object) -> str:
    flags = (part for part in typing.get_args(hint) if isinstance(part, Flag))
    return " ".join(f"As `{flag.spelling}`." for flag in flags)


def _type_text(hint: object) -> str:
    if isinstance(hint, enum.EnumType):
        return _code(*(member.value for member in hint))
    text = hint.__name__ if isinstance(hint, type) else re.sub(r"\b(?:\w+\.)+", "", str(hint))
    text = re.sub(r"^Optional\[(.*)\]$", r"\1 | None", text)
    return _code(re.sub(r"ndarray\[.*dtype\[(\w+?)_?\]\]", r"array[\1]", text))


def _command_sections(group, name: str) -> Iterator[str]:
    for word, command in group.commands.items():
        title = f"{name} {word}"
        context = command.context_class(command, info_name=title)
        yield f"## {title.removeprefix('gcl-sampler ')}"
        yield html.escape(command.help, quote=False)
        if hasattr(command, "commands"):
            yield from _command_sections(command, title)
            continue
        yield f"```text\n{' '.join([title, *command.collect_usage_pieces(context)])}\n```"
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        yield _table(["Argument or option", "Meaning"], ([_code(usage), text] for usage, text in records))


def _code(*texts: object) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(content: object) -> str:
    """Text outside backticks is escaped, so that it cannot become a tag, a link or another cell."""
    parts = " ".join(str(content).split()).split("`")
    parts[::2] = (
        html.escape(part, quote=False).replace("|", "&#124;").replace("[", "&#91;") for part in parts[::2]
    )
    return "`".join(parts)
