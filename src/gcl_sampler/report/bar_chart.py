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
    """One group of bars. `ratios` has one for each series, or None where there is no result.

    A summary, such as a mean, is set apart by a line and has its values printed above the bars.
    """

    label: str
    ratios: Sequence[Ratio | None]
    is_summary: bool = False


def render_bar_chart(groups: Sequence[BarGroup], series: Sequence[str], baseline: str, title: str) -> str:
    """Draw the chart. Bars grow up or down from 1, so that their lengths are true to the changes."""
    axis = _RatioAxis([ratio for group in groups for ratio in group.ratios if ratio])
    labels, names = [_label(group.label) for group in groups], list(map(_label, series))
    frame = _Frame(axis, labels, [f"{_label(baseline)} (baseline)", *names])
    return render_template(
        "bar_chart.svg",
        title=_NOT_XML.sub("?", title),
        title_size=min(_FONT, round(_FONT * frame.bottom / _text_width(title), 1)),
        title_x=round(frame.left - axis.width + _FONT + 3, 2),
        font=_FONT,
        figure_font=_FIGURE_FONT,
        width=round(frame.right + _MARGIN, 1),
        height=round(frame.bottom + frame.label_height + 2 * _MARGIN, 1),
        left=round(frame.left, 2),
        right=round(frame.right, 2),
        top=frame.top,
        bottom=frame.bottom,
        one=frame.y_of(1),
        ticks=[(frame.y_of(value), text) for value, text in axis.ticks],
        legend=frame.legend,
        fills=[_fill(place) for place in range(len(series))],
        bar_width=round(frame.bar_width, 2),
        slope=round(math.degrees(_LABEL_SLOPE)) if frame.has_sloped_labels else 0,
        groups=[_group(frame, group, place, names) for place, group in enumerate(groups)],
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
        title_width = 2 * _FONT + _MARGIN
        self.width = title_width + max(_text_width(text) for _, text in self.ticks) + 5

    def holds(self, value: float) -> bool:
        return self._low <= value <= self._high

    def share(self, value: float) -> float:
        return min(1.0, max(0.0, (value - self._low) / (self._high - self._low)))


class _Frame:
    """Where the plot lies in the figure, which takes one column, two, or as much more as it needs."""

    def __init__(self, axis: _RatioAxis, labels: Sequence[str], legend: Sequence[str]) -> None:
        self.axis = axis
        count, label_widths = len(labels), list(map(_text_width, labels))
        slots = len(legend) - 1 + _GROUP_GAP  # the baseline has no bar
        level_width = count * (max(label_widths) + _FONT)  # what the labels need side by side
        fits_level = axis.width + level_width <= _PAGE_WIDTH
        wanted = max(level_width if fits_level else 0, count * slots * 2 * _NARROWEST_BAR)
        width = _COLUMN_WIDTH if axis.width + wanted + _MARGIN <= _COLUMN_WIDTH else _PAGE_WIDTH
        width = max(width, math.ceil(max(map(_text_width, legend))) + _SWATCH + 4 * _MARGIN)
        self.group_width = max((width - axis.width - _MARGIN) / count, slots * _NARROWEST_BAR, 2 * _FONT)
        self.bar_width = min(_WIDEST_BAR, self.group_width / slots)

        self.has_sloped_labels = not fits_level and self.group_width * count < level_width
        self.left, self.label_height = axis.width, float(_FONT)
        if self.has_sloped_labels:
            self.label_height += max(label_widths) * math.sin(_LABEL_SLOPE)
            # A sloped label reaches left of its group, and must not leave the figure.
            reaches = (
                own * math.cos(_LABEL_SLOPE) - self.group_width * (place + 0.5)
                for place, own in enumerate(label_widths)
            )
            self.left = max(self.left, max(reaches) + _MARGIN)
        self.right = self.left + self.group_width * count
        self.legend = _legend(legend, self.right)
        self.top: float = self.legend[-1]["y"] + _LEGEND_ROW
        self.bottom = self.top + _PLOT_HEIGHT

    def y_of(self, ratio: float) -> float:
        return round(self.top + _PLOT_HEIGHT * (1 - self.axis.share(ratio)), 2)


def _group(frame: _Frame, group: BarGroup, place: int, series: Sequence[str]) -> Json:
    centre, label = frame.left + frame.group_width * (place + 0.5), _label(group.label)
    return {
        "label": label,
        "x": round(centre, 2),
        "divider": round(centre - frame.group_width / 2, 2) if group.is_summary else None,
        "bars": [
            {
                "x": round(centre + frame.bar_width * (index - (len(series) - 1) / 2), 2),
                "series": index,
                "name": f"{name}, {label}",
                **(_bar(frame, ratio, shows_figure=group.is_summary) if ratio else {"y": None}),
            }
            for index, (name, ratio) in enumerate(zip(series, group.ratios, strict=True))
        ],
    }


def _bar(frame: _Frame, ratio: Ratio, *, shows_figure: bool) -> Json:
    bounds = [bound for bound in (ratio.low, ratio.high) if bound is not None and ratio.low != ratio.high]
    figure = f"{ratio.ratio:.{frame.axis.decimals + 1}f}"
    return {
        "y": frame.y_of(ratio.ratio),
        "text": _ratio_text(ratio),
        "whisker": [frame.y_of(bound) for bound in bounds],
        "caps": [frame.y_of(bound) for bound in bounds if frame.axis.holds(bound)],
        "figure": figure if shows_figure and frame.bar_width >= _FIGURE_FONT else "",
        "is_upright": frame.bar_width < _text_width(figure) * _FIGURE_FONT / _FONT,
        "figure_y": frame.y_of(max(1, ratio.ratio, *bounds)) - 3,
    }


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
    """Fit a name for a label. A long one loses its middle, as related names tend to differ at the end."""
    name, half = _NOT_XML.sub("?", name), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _text_width(text: str) -> float:
    """Estimate a text's width in points, erring on the wide side since the reader's font is unknown."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in ("W", "F") or letter in "mwMW%@…":
            return 1.0
        return 0.34 if letter in " .,:;'|!()/-fijlrtI" else 0.72 if letter.isupper() else 0.62

    return _FONT * sum(map(ems, text))
