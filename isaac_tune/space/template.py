"""Text with other entries' values in it, such as `gamma:{gamma}`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from isaac_tune.arithmetic import ExpressionError
from isaac_tune.model import RUN_DIR
from isaac_tune.text import shorten

_NAME = r"[-+$]*[A-Za-z_][\w.\[\]-]*"
_FORMAT = r"\d{0,2}(?:\.\d{1,2})?[defg]"
_PLACEHOLDER = re.compile(
    rf"\{{(?P<escaped>\{{{_NAME}\}})\}}|(?<!\$)\{{(?P<name>{_NAME})(?::(?P<format>{_FORMAT}))?\}}"
)


def placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(match["name"] for match in _PLACEHOLDER.finditer(text) if match["name"]))


class Template:
    """Other braces stay as they are, so the text may be JSON or hold Hydra's `${...}`.

    >>> Template('{"lr": {lr:.0e}, "id": "{{id}}"}').evaluate({"lr": 0.001})
    '{"lr": 1e-03, "id": "{id}"}'
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.names = [name for name in placeholders(source) if f"{{{name}}}" != RUN_DIR]

    def evaluate(self, values: Mapping[str, Any]) -> str:
        def fill(match: re.Match[str]) -> str:
            if match[0] == RUN_DIR:  # it is filled in when the run starts
                return RUN_DIR
            return match["escaped"] or format(values[match["name"]], match["format"] or "")

        try:
            return _PLACEHOLDER.sub(fill, self.source)
        except (TypeError, ValueError) as error:
            raise ExpressionError(f"{shorten(self.source, 80)!r} cannot be filled in: {error}.") from None
