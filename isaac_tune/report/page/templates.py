"""The page's templates, with the filters and files that they use. All that a user or a trainer wrote is escaped."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from isaac_tune.report.result_text import seeds_text
from isaac_tune.report.wording import exact_text
from isaac_tune.text import count, duration, number, printable, shorten, value_text

_WITH_A_NUMBER = re.compile(
    r"((?<!\S)(?=\S*\d)\S{1,34}(?!\S)"  # a whole word such as `rate=-0.3`, if it fits on a phone
    r"|(?<![\w.])[-+]?\d[\d.]*(?:e[-+]?\d+)?)"
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def assets(scripts: Sequence[str]) -> dict[str, Any]:
    return {
        "styles": _asset(__package__, "assets", "page.css"),
        "plotly": _asset("plotly", "package_data", "plotly.min.js"),
        "scripts": [_asset(__package__, "assets", name) for name in scripts],
    }


def embedded_json(content: Any) -> Markup:
    """JSON without any `<`, so that nothing in it can end its script element."""
    return Markup(json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable_output,
    )
    environment.filters.update(
        breakable=_breakable,
        counted=count,
        duration=duration,
        exact=exact_text,
        number=number,
        seeds=seeds_text,
        short=lambda value: shorten(value_text(value), 120),
        whole_numbers=_whole_numbers,
    )
    return environment


def _printable_output(value: Any) -> str:
    return value if isinstance(value, Markup) else printable(str(value))


def _breakable(key: str) -> Markup:
    """Lets a long key break at its dots, and not inside a word."""
    return Markup(".<wbr>").join(printable(key).split("."))


def _whole_numbers(text: str) -> Markup:
    """Keeps a line from breaking inside a number, or after its sign."""
    parts = _WITH_A_NUMBER.split(printable(text))
    span = Markup('<span class="number">{}</span>')
    parts[1::2] = map(span.format, parts[1::2])  # every second part holds a number
    return Markup().join(parts)


def _asset(package: str, folder: str, name: str) -> Markup:
    return Markup((files(package) / folder / name).read_text(encoding="utf-8"))
