"""Runs a tutorial's commands, and compares or refreshes the output that it shows.

    python -m tests.manual.tutorials [NAME...]     rewrite the shown output of these tutorials, or of all

In a `console` block, a line that starts with "$ " is a command, and the lines after it are its standard
output, in which "..." stands for any text. A block with a `title="FILE"` is written to that file.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))

_ANYTHING = "..."
_BLOCK = re.compile(r'^```(?P<language>\w+)(?: title="(?P<file>[^"]+)")?\n(?P<text>.*?)^```$', re.M | re.S)
_COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)
_NUMBER_OR_GAP = re.compile(r"([-+−]?\d+(?:[,.]\d+)*| +)")
_USERS_SETTINGS = ("GCL_SAMPLER_", "MLFLOW_TRACKING_URI", "DVC_ROOT", "GIT_")


def with_real_output(page: str, scratch: Path) -> str:
    """The page as it should read: its commands are run in a copy of the checkout under `scratch`."""
    checkout = scratch / "checkout"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_USERS_SETTINGS)}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["XDG_CACHE_HOME"] = str(scratch / "cache")

    def shell(command: str) -> str:
        done = subprocess.run(
            ["bash", "-c", command], cwd=checkout, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"`{command}` exited with {done.returncode}:\n{done.stderr}"
        return "".join(f"{line.rstrip()}\n" for line in done.stdout.splitlines())

    def run_command(step: re.Match[str]) -> str:
        return f"$ {step['command']}\n{elided_like(step['shown'], shell(step['command']))}"

    def run_block(block: re.Match[str]) -> str:
        if block["file"]:
            (checkout / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (checkout / block["file"]).write_text(block["text"])
        if block["language"] != "console":
            return block[0]
        return f"```console\n{_COMMAND.sub(run_command, block['text'])}```"

    _copy_checkout(checkout)
    shell("git init && git add -A && git -c user.name=reader -c user.email=reader@invalid commit -m Start")
    return _BLOCK.sub(run_block, page)


def elided_like(shown: str, printed: str) -> str:
    """`printed`, with "..." where `shown` has it. If more than numbers has changed, all of `printed`."""
    pieces = shown.split(_ANYTHING)
    for pattern_of in (re.escape, _with_any_numbers):
        pattern = ".*?".join(f"({pattern_of(piece)})" for piece in pieces)
        if found := re.fullmatch(pattern, printed, re.S):
            return _ANYTHING.join(found.groups())
    return printed


def _with_any_numbers(text: str) -> str:
    """A pattern for this text with other numbers, and with the other spacing that aligns them."""
    parts = _NUMBER_OR_GAP.split(text)
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = (" +" if part.isspace() else r"[-+−]?\d+(?:[,.]\d+)*" for part in parts[1::2])
    return "".join(parts)


def _copy_checkout(destination: Path) -> None:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file() or (ROOT / name).is_symlink():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, destination / name, follow_symlinks=False)


if __name__ == "__main__":
    for tutorial in [ROOT / f"docs/tutorials/{name}.md" for name in sys.argv[1:]] or TUTORIALS:
        with tempfile.TemporaryDirectory() as directory:
            tutorial.write_text(with_real_output(tutorial.read_text(), Path(directory)))
