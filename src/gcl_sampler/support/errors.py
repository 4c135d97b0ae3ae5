"""The failures that reach a user as one message instead of a traceback."""

from pathlib import Path


class GclError(Exception):
    """A failure with a place, a cause and, where there is one, what to do next."""

    exit_status = 1

    def __init__(
        self, cause: str, path: Path | str | None = None, line: int | None = None, hint: str | None = None
    ) -> None:
        # Passing every argument on lets the error cross a process boundary whole.
        super().__init__(cause, path, line, hint)
        self.cause = cause
        self.path = path
        self.line = line
        self.hint = hint

    @property
    def located_cause(self) -> str:
        if self.path is None:
            return self.cause
        return f"{self.path}:{self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"

    def __str__(self) -> str:
        return f"{self.located_cause}\n{self.hint}" if self.hint else self.located_cause


class InputError(GclError):
    """A file or an argument cannot be used."""

    exit_status = 2


class SimulationError(GclError):
    """A simulator did not produce a result."""
