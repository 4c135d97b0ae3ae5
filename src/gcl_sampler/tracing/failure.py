"""How a traced program failed."""

import signal
from dataclasses import dataclass

from gcl_sampler.support.errors import GclError

# A shell reports a command that a signal ended as this plus the signal's number.
_SIGNAL_BASE = 128
_LAST_SIGNAL = 31


@dataclass(frozen=True)
class ProgramFailure:
    status: int  # as `subprocess` gives it: negative for a signal
    passes_through: bool = False  # whether `trace` exits with it, as it always does after Ctrl-C

    def __str__(self) -> str:
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    @property
    def shell_status(self) -> int:
        return _SIGNAL_BASE - self.status if self.status < 0 else self.status

    @property
    def was_killed(self) -> bool:
        """Whether a signal ended the program, or the last command of its script, and so cut it short."""
        return self.status < 0 or _SIGNAL_BASE < self.status <= _SIGNAL_BASE + _LAST_SIGNAL

    def as_error(self, program: str, hint: str | None) -> GclError:
        error = GclError(f"{self}.", program, hint=hint)
        if self.passes_through or self.shell_status == _SIGNAL_BASE + signal.SIGINT:
            error.exit_status = self.shell_status
        return error
