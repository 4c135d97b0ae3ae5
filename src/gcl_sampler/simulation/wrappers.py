"""Find the programs behind a `--binary` that is a script, so that rebuilding one empties the cache."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gcl_sampler.support.files import file_digest, text_digest
from gcl_sampler.support.outputs import head

_MAX_SCRIPT_BYTES = 1 << 20
_SHELL = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
_PASSES_ARGUMENTS = re.compile(r"\$\{?[@*]")
_DECLARATION = re.compile(r"^#\s*simulator:\s*(.+)", re.MULTILINE)
_OWN_DIRECTORY = re.compile(r"\$\{0%/\*\}|(\$\(|`)[^\n]*?dirname[^\n]*?\$\{?(0|BASH_SOURCE)[^/\n]*[)`]")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^}]*))?\}")
_QUOTED = re.compile(r"""(["'])([^"'\n]+)\1""")
# What lies here starts a simulator, as `env` and `docker` do, rather than being one.
_SYSTEM_DIRECTORIES = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/snap/bin"}


@dataclass(frozen=True)
class Build:
    """A binary and the programs that it runs. `known` is False if the simulator may not be among them."""

    programs: tuple[Path, ...]
    known: bool

    @property
    def digest(self) -> str:
        return text_digest(*map(file_digest, self.programs))


def find_build(binary: Path) -> Build:
    programs, known = {binary: None}, True
    unread = [binary]
    while unread:
        script = unread.pop()
        text = os.fsdecode(head(script, _MAX_SCRIPT_BYTES))
        if not text.startswith("#!"):
            continue
        declared = list(_programs([name.strip() for name in _DECLARATION.findall(text)], script))
        for passes_arguments, found in [(False, declared), *_commands(text, script)]:
            own = [path for path in found if str(path.parent) not in _SYSTEM_DIRECTORIES]
            if passes_arguments:
                known &= bool(own or declared)
                unread += [path for path in own if path not in programs]
            programs |= dict.fromkeys(found)
    return Build(tuple(programs), known)


def _commands(text: str, script: Path) -> Iterator[tuple[bool, list[Path]]]:
    """For each command, whether it is handed the script's arguments, and the programs that it names."""
    if not _SHELL.match(text):
        yield False, list(_programs([quoted for _, quoted in _QUOTED.findall(text)], script))
        return
    variables = dict(os.environ) | {"_OWN_DIRECTORY": str(script.parent)}

    def value_of(use: re.Match[str]) -> str:
        return variables.get(use[1] or use[2]) or use[3] or ""

    for line in text.replace("\\\n", " ").splitlines()[1:]:
        words = [
            _VARIABLE.sub(value_of, word) for word in _words(_OWN_DIRECTORY.sub("${_OWN_DIRECTORY}", line))
        ]
        variables |= {name: value for name, _, value in (word.partition("=") for word in words) if value}
        on_path = [
            shutil.which(word) or word if "/" not in word and "\0" not in word else word for word in words
        ]
        yield any(map(_PASSES_ARGUMENTS.search, words)), list(_programs(on_path, script))


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return line.split()


def _programs(words: list[str], script: Path) -> Iterator[Path]:
    for word in words:
        path = script.parent / os.path.expanduser(word)  # noqa: PTH111  Path.expanduser raises on `~nobody-known`
        # Other files that a script names, such as its log, change without changing the simulator.
        is_code = os.path.isfile(path) and (  # noqa: PTH113  Path.is_file raises on long names
            path.suffix in (".py", ".sh", ".sif") or os.access(path, os.X_OK)
        )
        if is_code and os.access(path, os.R_OK):
            yield path
