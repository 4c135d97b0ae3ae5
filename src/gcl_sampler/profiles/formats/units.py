"""Profilers scale units to suit each value (`usecond`, `Mbyte`, `Ghz`). We keep base units."""

import re
from functools import lru_cache

_NANOSECONDS = {"n": 1.0, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
_TIME = re.compile(r"([nuµμm]?)s(?:ec(?:ond)?s?)?", re.IGNORECASE)
_SCALED = re.compile(r"([KMGT]?)(i?)(byte|B|hz|cycle|inst|sector|request)s?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def to_base(unit: str) -> tuple[float, str]:
    """The factor that takes a value to its base unit, and that unit. Times become ns, rates per second."""
    above, slash, below = unit.partition("/")
    factor, base = _simple(above.strip())
    if not slash:
        return factor, base
    divisor, per = _simple(below.strip())
    if per == "ns":
        return factor * 1e9 / divisor, "Hz" if base == "cycle" else f"{base}/s"
    return factor / divisor, f"{base}/{per}"


def _simple(unit: str) -> tuple[float, str]:
    if match := _TIME.fullmatch(unit):
        return _NANOSECONDS[match[1].lower()], "ns"
    if match := _SCALED.fullmatch(unit):
        power = "KMGT".index(match[1].upper()) + 1 if match[1] else 0
        base = match[3].lower()
        return float((1024 if match[2] else 1000) ** power), {"b": "byte", "hz": "Hz"}.get(base, base)
    return 1.0, unit
