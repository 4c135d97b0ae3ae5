"""Say in words whether a change is real."""

from enum import StrEnum

from gcl_sampler.plans.paired import Ratio

NEGLIGIBLE_CHANGE = 0.001
"""An interval that holds 1 and is narrower than this on each side needs no more samples."""


class Verdict(StrEnum):
    """What the interval of a ratio of time says about a change."""

    FASTER = "faster"  # the interval lies below 1
    SLOWER = "slower"  # the interval lies above 1
    SAME = "same"  # the ratio is exactly 1, with no width
    NEGLIGIBLE = "negligible"  # the interval holds 1, and only changes too small to matter
    UNDECIDED = "undecided"  # the interval holds 1, or there is none


def judge(ratio: Ratio) -> Verdict:
    if ratio.low is None or ratio.high is None:
        return Verdict.UNDECIDED
    if ratio.low == ratio.high == 1:
        return Verdict.SAME
    if ratio.high < 1 or ratio.low > 1:
        return Verdict.FASTER if ratio.high < 1 else Verdict.SLOWER
    is_narrow = ratio.high - ratio.low <= 2 * NEGLIGIBLE_CHANGE
    return Verdict.NEGLIGIBLE if is_narrow else Verdict.UNDECIDED


def change_text(ratio: float) -> str:
    """Such as "+1.04%". A tiny change keeps a digit, so that a real one never reads as zero."""
    percent = 100 * (ratio - 1)
    return f"{percent:+.2f}%" if abs(percent) >= 0.005 or percent == 0 else f"{percent:+.1g}%"


def describe(ratio: Ratio, quantity: str = "time") -> str:
    """Such as "a real slowdown: time +1.04% (95% interval +0.95% to +1.13%)". It has no full stop."""
    verdict, change = judge(ratio), f"{quantity} {change_text(ratio.ratio)}"
    if verdict == Verdict.SAME:
        return f"no change: exactly the same {quantity}"
    if ratio.low is None or ratio.high is None:
        return f"undecided: {change}, and this sampling method gives no interval"
    if ratio.low < ratio.high:
        change += f" (95% interval {change_text(ratio.low)} to {change_text(ratio.high)})"
    words = {
        Verdict.FASTER: "a real speedup",
        Verdict.SLOWER: "a real slowdown",
        Verdict.NEGLIGIBLE: "no change that matters",
        Verdict.UNDECIDED: "undecided",
    }
    return f"{words[verdict]}: {change}"
