"""A YAML file whose values remember their lines, and stay text until the reader asks for a type.

YAML's own typing would turn a design named `no` into False, `010` into 8 and `1:30:00` into 5400, and would
let a repeated key silently replace the first.
"""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text

MAX_YAML_BYTES = 1 << 20
_MERGE_KEY = "<<"
_NOTHING = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class YamlValue:
    """One value of a YAML file. The methods' argument `what` names the value in their messages."""

    node: yaml.Node
    path: Path

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_empty(self) -> bool:
        """Whether this is null, empty text, or a list or mapping without entries."""
        if isinstance(self.node, yaml.ScalarNode) and not self.node.style:
            return self.node.value in _NOTHING
        return not self.node.value

    @property
    def is_blank(self) -> bool:
        """Whether this is empty text or was left out. An explicit `null` is not blank."""
        return bool(self.node.value == "")

    def error(self, cause: str, hint: str | None = None) -> InputError:
        return InputError(cause, self.path, self.line, hint)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report an `InputError` from the block at this value's line, unless it has a line of its own."""
        try:
            yield
        except InputError as error:
            if error.line:
                raise
            raise self.error(error.located_cause, error.hint) from error

    def text(self, what: str) -> str:
        """The value as text. A list, a mapping and empty text are refused."""
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{what} must be one value, not a {'list' if self.is_list else 'mapping'}.")
        if not (text := str(self.node.value).strip()):
            raise self.error(f"{what} is empty.")
        return text

    def items(self) -> list["YamlValue"]:
        """The entries of a list. Anything else is a list of one."""
        return [YamlValue(node, self.path) for node in self.node.value] if self.is_list else [self]

    def entries(self, what: str, *, last_wins: bool = False) -> list[tuple["YamlValue", "YamlValue"]]:
        """A mapping's keys and values in order, followed by those that `<<` merges in and it does not set.

        A repeated key is refused. With `last_wins` it replaces the earlier one, as other programs read it.
        """
        found: dict[str, tuple[YamlValue, YamlValue]] = {}
        # Each mapping is visited once, so anchors that refer to one another cannot loop or multiply.
        waiting, seen = [self], set()
        while waiting:
            mapping = waiting.pop(0)
            if id(mapping.node) in seen:
                continue
            seen.add(id(mapping.node))
            for name, (key, value) in mapping._own_entries(what, last_wins).items():
                if name == _MERGE_KEY:
                    waiting += value.items()
                else:
                    found.setdefault(name, (key, value))
        return list(found.values())

    def _own_entries(self, what: str, last_wins: bool) -> dict[str, tuple["YamlValue", "YamlValue"]]:
        if not self.is_mapping:
            raise self.error(f"{what} must be a mapping, written as `key: value` lines.")
        own: dict[str, tuple[YamlValue, YamlValue]] = {}
        for key_node, value_node in self.node.value:
            key = YamlValue(key_node, self.path)
            if (name := key.text(f"a key of {what}")) in own and not last_wins:
                raise key.error(f"{name[:100]} is in {what} twice; it is also on line {own[name][0].line}.")
            own[name] = key, YamlValue(value_node, self.path)
        return own


def read_yaml(path: Path) -> YamlValue:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, path) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"is not YAML: it has the character U+{error.character:04X}.", path, line) from error
    except RecursionError as error:
        raise InputError("is nested too deeply.", path) from error
    if node is None:
        start = yaml.Mark(str(path), 0, 0, 0, None, 0)
        node = yaml.MappingNode("", [], start)
    return YamlValue(node, path)


def _syntax_error(error: yaml.MarkedYAMLError, path: Path) -> InputError:
    mark, start = error.problem_mark or error.context_mark, error.context_mark
    cause = f"is not valid YAML: {error.problem}"
    if error.context and start and mark and start.line != mark.line:
        cause += f", {error.context} that starts on line {start.line + 1}"
    hint = None
    if "'\\t'" in cause:
        hint = "Indent with spaces, not tabs."
    elif "cannot start any token" in cause or "mapping values are not allowed" in cause:
        hint = "Check the indentation, and put quotes around a value that holds `: ` or starts with a sign."
    return InputError(f"{cause}.", path, mark.line + 1 if mark else None, hint)


def nearest_hint(word: str, valid: Collection[str], plural: str) -> str:
    """Name the valid word that is nearest to a mistaken one, or all of them if none is near."""
    spellings = {one.lower(): one for one in valid}
    if nearest := difflib.get_close_matches(word[:100].lower(), spellings, 1, cutoff=0.55):
        return f"The nearest is {spellings[nearest[0]]}."
    return f"The {plural} are {', '.join(valid)}."
