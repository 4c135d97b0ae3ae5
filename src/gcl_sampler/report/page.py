"""Assemble one HTML file from a template, the styles, the scripts and the data."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from numpy.typing import ArrayLike

from gcl_sampler import __version__
from gcl_sampler.support.files import atomic_write

Json = dict[str, Any]
_COMMON_SCRIPTS = ("page", "table")


def write_page(path: Path, template: str, scripts: Sequence[str], data: Mapping[str, Any]) -> None:
    page = render_page(template, scripts, data)
    with atomic_write(path, "wb") as file:
        file.write(page)


def render_page(template: str, scripts: Sequence[str], data: Mapping[str, Any], **context: Any) -> bytes:
    """Fill a template, and embed the scripts. Both see `data`, and only the template sees `context`.

    Only a page with the script `chart` carries plotly.js, which is most of its size.
    """
    assets = files("gcl_sampler.report") / "assets"
    sources = ((assets / f"{name}.js").read_text("utf-8") for name in (*_COMMON_SCRIPTS, *scripts))
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    # Without `<`, no name can end the script element that holds the data.
    payload = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    html = render_template(
        f"{template}.html",
        **data,
        **context,
        version=__version__,
        style=Markup((assets / "style.css").read_text("utf-8")),
        payload=Markup(payload),
        plotly=Markup(plotly.read_text("utf-8") if "chart" in scripts else ""),
        script=Markup("\n".join(sources)),
    )
    return html.encode(errors="replace")


def render_template(name: str, /, **context: Any) -> str:
    return _templates().get_template(name).render(**context)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("gcl_sampler.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def number(value: float | None, digits: int = 6) -> float | None:
    """Round a value to `digits` digits for the page's JSON, but never beyond a whole number. NaN is None."""
    if value is None or not math.isfinite(value):
        return None
    rounded = float(round(value) if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    return [number(value, digits) for value in np.asarray(values, dtype=np.float64).tolist()]
