"""What a user is willing to spend on simulation: CPU time, or a share of the full run."""

import re
from dataclasses import dataclass

from gcl_sampler.support.errors import InputError

_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_NUMBER = r"(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})"
_SHARE = re.compile(rf"({_NUMBER}) *%", re.ASCII)
_DURATION_PART = re.compile(rf"({_NUMBER}) *(?:(?:cpu|core)[- ]?)?([a-z]+) *", re.ASCII)
_SLURM_TIME = re.compile(r"(?:(\d{1,6})-)?(\d{1,6}):([0-5]\d):([0-5]\d)", re.ASCII)
_FORMS = "Give CPU time, such as 90s, 30min, 1h30m or 2:00:00, or a share of the full run, such as 5%."


@dataclass(frozen=True)
class Budget:
    """A limit on simulation: CPU seconds or, if `is_share`, a fraction of the full run's cycles."""

    amount: float
    is_share: bool

    def __str__(self) -> str:
        return f"{100 * self.amount:.3g}% of the full run" if self.is_share else cpu_time_text(self.amount)


def parse_budget(given: object) -> Budget:
    """Read a time or a percentage. A bare number is refused, as 0.5 could be seconds or half of the run."""
    text = str(given).strip().lower()
    if share := _SHARE.fullmatch(text):
        budget = Budget(float(share[1]) / 100, is_share=True)
    elif (seconds := _seconds(text)) is not None:
        budget = Budget(seconds, is_share=False)
    else:
        problem = "has no unit" if re.fullmatch(_NUMBER, text) else "is neither a time nor a share"
        raise InputError(f"the budget {text[:40]!r} {problem}.", hint=_FORMS)
    if budget.amount == 0 or (budget.is_share and budget.amount > 1):
        limits = "above 0%, up to 100%" if budget.is_share else "above 0"
        raise InputError(f"the budget is {text}, but must be {limits}.")
    return budget


def _seconds(text: str) -> float | None:
    if clock := _SLURM_TIME.fullmatch(text):
        return sum(
            int(part or 0) * unit for part, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True)
        )
    parts = _DURATION_PART.findall(text)
    if not parts or _DURATION_PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)


def cpu_time_text(seconds: float) -> str:
    """Such as "45 CPU-seconds" or "2.5 CPU-hours"."""
    unit, size = ("hours", 3600) if seconds >= 7200 else ("minutes", 60) if seconds >= 120 else ("seconds", 1)
    amount = seconds / size
    return f"{amount:,.0f} CPU-{unit}" if amount >= 10 else f"{amount:.2g} CPU-{unit}"
