"""Make a step fail as a command does: with one message and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError, InputError


@contextmanager
def reported() -> Iterator[None]:
    try:
        try:
            yield
        except OSError as error:
            raise InputError(f"{error.strerror or error}.", error.filename) from error
    except GclError as error:
        notice(f"error: {error}")
        sys.exit(error.exit_status)
