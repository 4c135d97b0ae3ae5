"""A grouped bar chart of ratios as a standalone SVG, made for print.

It is drawn here and not by plotly, which needs a browser to write a file. Lengths are in points, so that the
text is 8 points high when the figure is included at its own size.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gcl_sampler.plans.paired import Ratio
from gcl_sampler.report.page import Json, render_template

_FONT, _FIGURE_FONT = 8, 6.5
_COLUMN_WIDTH, _PAGE_WIDTH = 240, 504  # of a two-column paper
_PLOT_HEIGHT = 132
_NARROWEST_BAR, _WIDEST_BAR = 4.0, 22.0
_GROUP_GAP = 1.2  # in bars
_LEGEND_ROW, _SWATCH = 12, 16
_MARGIN = 4
_LONGEST_LABEL = 44
_SMALLEST_SPAN = 0.001  # of the axis
_LABEL_SLOPE = math.radians(35)
# Okabe and Ito's colours, which the colour-blind can tell apart. Neighbours also differ in grey.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#f0e442", "#d55e00", "#56b4e9", "#cc79a7")
_HATCH_ANGLES = (None, 45, -45, 90, 0)  # for each further round of the colours
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class BarGroup:
    """`ratios` has one for each series, or None where there is none. A summary is set apart, with figures."""

    label: str
    ratios: Sequence[Ratio | None]
    is_summary: bool = False


def render_bar_chart(groups: Sequence[BarGroup], series: Sequence[str], baseline: str, title: str) -> str:
    """Bars grow up or down from the baseline's line at 1, so that their lengths are true to the changes."""
    axis = _RatioAxis([ratio for group in groups for ratio in group.ratios if ratio])
    labels = [_label(group.label) for group in groups]
    slots = len(series) + _GROUP_GAP
    left = axis_width = 2 * _FONT + _MARGIN + max(_text_width(text) for _, text in axis.ticks) + 5
    entries = [f"{_label(baseline)} (baseline)", *map(_label, series)]
    level_width = len(groups) * (max(map(_text_width, labels)) + _FONT)
    is_sloped = left + level_width > _PAGE_WIDTH
    wanted = max(0 if is_sloped else level_width, len(groups) * slots * 2 * _NARROWEST_BAR)
    width = _COLUMN_WIDTH if left + wanted + _MARGIN <= _COLUMN_WIDTH else _PAGE_WIDTH
    width = max(width, math.ceil(max(map(_text_width, entries))) + _SWATCH + 4 * _MARGIN)
    group_width = max((width - left - _MARGIN) / len(groups), slots * _NARROWEST_BAR, 2 * _FONT)
    is_sloped = is_sloped and group_width * len(groups) < level_width
    label_height = _FONT + is_sloped * max(map(_text_width, labels)) * math.sin(_LABEL_SLOPE)
    if is_sloped:
        # A sloped label reaches left of its group, and must not leave the figure.
        reaches = (
            _text_width(text) * math.cos(_LABEL_SLOPE) - group_width * (place + 0.5)
            for place, text in enumerate(labels)
        )
        left = max(left, max(reaches) + _MARGIN)
    right = left + group_width * len(groups)
    legend = _legend(entries, right)
    top: float = legend[-1]["y"] + _LEGEND_ROW
    bar_width = min(_WIDEST_BAR, group_width / slots)

    def height_of(ratio: float) -> float:
        return round(top + _PLOT_HEIGHT * (1 - axis.share(ratio)), 2)

    def bar(group: BarGroup, centre: float, place: int) -> Json:
        ratio, x = group.ratios[place], centre + bar_width * (place - (len(series) - 1) / 2)
        drawn = {"x": round(x, 2), "series": place, "name": f"{entries[place + 1]}, {_label(group.label)}"}
        if ratio is None:
            return drawn | {"y": None}
        bounds = [bound for bound in (ratio.low, ratio.high) if bound is not None and ratio.low != ratio.high]
        text = f"{ratio.ratio:.{axis.decimals + 1}f}"
        return drawn | {
            "y": height_of(ratio.ratio),
            "text": _ratio_text(ratio),
            "whisker": [height_of(bound) for bound in bounds],
            "caps": [height_of(bound) for bound in bounds if axis.holds(bound)],
            "figure": text if group.is_summary and bar_width >= _FIGURE_FONT else "",
            "is_upright": bar_width < _text_width(text) * _FIGURE_FONT / _FONT,
            "figure_y": height_of(max(1, ratio.ratio, *bounds)) - 3,
        }

    centres = [left + group_width * (place + 0.5) for place in range(len(groups))]
    return render_template(
        "bar_chart.svg",
        title=_NOT_XML.sub("?", title),
        title_size=min(_FONT, round(_FONT * (top + _PLOT_HEIGHT) / _text_width(title), 1)),
        title_x=round(left - axis_width + _FONT + 3, 2),
        font=_FONT,
        figure_font=_FIGURE_FONT,
        width=round(right + _MARGIN, 1),
        height=round(top + _PLOT_HEIGHT + label_height + 2 * _MARGIN, 1),
        left=round(left, 2),
        right=round(right, 2),
        top=top,
        bottom=top + _PLOT_HEIGHT,
        one=height_of(1),
        ticks=[(height_of(value), text) for value, text in axis.ticks],
        legend=legend,
        fills=[_fill(place) for place in range(len(series))],
        bar_width=round(bar_width, 2),
        slope=round(math.degrees(_LABEL_SLOPE)) if is_sloped else 0,
        groups=[
            {
                "label": label,
                "x": round(centre, 2),
                "divider": round(centre - group_width / 2, 2) if group.is_summary else None,
                "bars": [bar(group, centre, place) for place in range(len(series))],
            }
            for group, label, centre in zip(groups, labels, centres, strict=True)
        ],
    )


class _RatioAxis:
    """Round ticks that cover 1 and every ratio. A huge interval is cut off, or it would flatten all bars."""

    def __init__(self, ratios: Sequence[Ratio]) -> None:
        values = [1.0, *(one.ratio for one in ratios)]
        reach = max(max(values) - min(values), 0.25)
        bounds = [bound for one in ratios for bound in (one.low, one.high) if bound is not None]
        low = max(min(values + bounds), min(values) - reach)
        high = min(max(values + bounds), max(values) + reach)
        if high - low < _SMALLEST_SPAN:
            low, high = low - _SMALLEST_SPAN / 2, high + _SMALLEST_SPAN / 2
        span = high - low
        # The summary's figures need room above its bars.
        self._low, self._high = max(0, low - 0.05 * span), high + 0.3 * span
        exponent = math.floor(math.log10(span / 5))
        step = next(size * 10.0**exponent for size in (1, 2, 5, 10) if size * 10.0**exponent >= span / 5)
        self.decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        places = range(math.ceil(self._low / step), math.floor(self._high / step) + 1)
        self.ticks = [(place * step, f"{place * step:,.{self.decimals}f}") for place in places]

    def holds(self, value: float) -> bool:
        return self._low <= value <= self._high

    def share(self, value: float) -> float:
        return min(1.0, max(0.0, (value - self._low) / (self._high - self._low)))


def _legend(entries: Sequence[str], width: float) -> list[Json]:
    """The entries from left to right, in as many rows as they need."""
    placed, x, y = [], float(_MARGIN), _MARGIN + _FONT // 2
    for text in entries:
        size = _SWATCH + _text_width(text)
        if x > _MARGIN and x + size > width:
            x, y = _MARGIN, y + _LEGEND_ROW
        placed.append({"text": text, "x": round(x, 2), "y": y})
        x += size + _FONT
    return placed


def _fill(place: int) -> Json:
    lap, colour = divmod(place, len(_COLOURS))
    return {"colour": _COLOURS[colour], "hatch": _HATCH_ANGLES[lap % len(_HATCH_ANGLES)]}


def _ratio_text(ratio: Ratio) -> str:
    interval = "" if ratio.low is None else f" (95% interval {ratio.low:.4f} to {ratio.high:.4f})"
    return f"{ratio.ratio:.4f}{interval}"


def _label(name: str) -> str:
    """A long name loses its middle, as the names of one suite tend to differ at their ends."""
    name, half = _NOT_XML.sub("?", name), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _text_width(text: str) -> float:
    """An estimate that errs on the wide side, since the reader's font is unknown."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in ("W", "F") or letter in "mwMW%@…":
            return 1.0
        return 0.34 if letter in " .,:;'|!()/-fijlrtI" else 0.72 if letter.isupper() else 0.62

    return _FONT * sum(map(ems, text))
