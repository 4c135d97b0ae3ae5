"""The page of `gcl-sampler compare`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gcl_sampler.profiles.comparison import LAUNCHES, Comparison
from gcl_sampler.profiles.names import demangle
from gcl_sampler.profiles.profile import TIME_NS
from gcl_sampler.report.page import Json, numbers, write_page
from gcl_sampler.report.wording import card, counted, duration, metric_label, times
from gcl_sampler.support.console import clipped

_MAX_SPELLINGS = 5
_LONGEST_SPELLING = 600
_DIGITS = 9  # the page subtracts values, which loses the digits that they share


def write_comparison(path: Path, comparison: Comparison) -> None:
    labels, main = comparison.labels, comparison.main_metric
    metrics = sorted(comparison.metrics.items(), key=lambda item: (item[0] != main, item[0] != LAUNCHES))
    data = {
        "title": clipped(
            labels[0] if len(labels) == 1 else f"{', '.join(labels[1:])} against {labels[0]}", 120
        ),
        "subtitle": f"{counted(len(labels), 'variant')} · {counted(len(comparison.kernels), 'kernel')}",
        "cards": [_card(comparison, variant) for variant in range(len(labels))],
        "caveats": list(comparison.notes),
        "variants": list(labels),
        "kernels": [
            {
                "name": kernel.name,
                "presence": kernel.presence,
                "spellings": [_spellings(names) for names in kernel.spellings],
            }
            for kernel in comparison.kernels
        ],
        "metrics": [
            {
                "name": name,
                "label": _label(name, metric.unit),
                "additive": metric.additive,
                "values": [numbers(row, _DIGITS) for row in metric.values],
                "common": numbers(comparison.common[name], _DIGITS),
            }
            for name, metric in metrics
        ],
    }
    write_page(path, "compare", ["chart", "compare"], data)


def _spellings(names: Sequence[str]) -> list[str]:
    shown = [clipped(demangle(name), _LONGEST_SPELLING) for name in names[:_MAX_SPELLINGS]]
    return shown if len(names) == len(shown) else [*shown, f"and {len(names) - len(shown):,} more"]


def _label(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and "__" in name else metric_label(name)


def _card(comparison: Comparison, variant: int) -> Json:
    profile, main = comparison.profiles[variant], comparison.main_metric
    note = f"{counted(profile.launch_count, 'launch', 'launches')} · {comparison.source(variant)}"
    metric = comparison.metrics[main]
    known = ~np.isnan(metric.values)
    if not metric.additive or not known[:, variant].any():
        time = "–" if profile.total_ns is None else duration(profile.total_ns)
        return card(comparison.labels[variant], time, note)
    total, baseline = (
        one.launch_count if main == LAUNCHES else float(np.nansum(one.values(main)))
        for one in (profile, comparison.profiles[0])
    )
    value = duration(total) if main == TIME_NS else f"{total:,.0f}"
    suffix = "" if main == TIME_NS else f"{metric_label(main).lower()} "
    if variant and baseline:
        suffix += f"{'' if main == TIME_NS else '· '}{times(total / baseline)}"
    label = comparison.labels[variant] + (" (baseline)" if variant == 0 < len(known[0]) - 1 else "")
    return card(label, value, note, suffix)
