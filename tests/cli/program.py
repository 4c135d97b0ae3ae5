"""The program run in this process, which spares its start-up. An exception that escapes fails the test."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from gcl_sampler.cli.app import main


class Output(NamedTuple):
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run(*arguments, status=0):
    stdout, stderr, found = io.StringIO(), io.StringIO(), 0
    argv = ["gcl-sampler", *map(str, arguments)]
    with patch("sys.argv", argv), redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main()
        except SystemExit as ending:
            found = ending.code or 0
    assert found == status, stderr.getvalue()
    return Output(stdout.getvalue(), stderr.getvalue())


def refusal(*arguments):
    """The message with which the program exits 2, having printed no result."""
    output = run(*arguments, status=2)
    assert output.stdout == ""
    return output.stderr


def counts(traces, *options):
    """Each launch's number and warp instructions, as `inspect` finds them."""
    launches = run("inspect", traces, "--json", *options).json["launches"]
    return [(launch["launch"], launch["warp_instructions"]) for launch in launches]
