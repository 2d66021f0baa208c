"""From rows of named values, as all sources but TensorBoard have them, to scalars with a step."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from isaac_tune.sources.setting import STEP
from isaac_tune.sources.source import WHOLE_FILE, Scalar
from isaac_tune.text import did_you_mean, listing, shorten, without_escapes

Row = dict[str, Any]

_DEEPEST_KEY = 8
_LARGEST_STEP = 2**62
_MOST_FLAWS = 1000
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf|nan)"
_DRESSED_NUMBERS = (
    re.compile(rf"[\w.]+\(\[*{_NUMBER}\]*(?:,\s*\w+=.*)?\)", re.IGNORECASE),  # tensor(0.5, device='cuda:0')
    re.compile(rf"\[*\s*{_NUMBER}\s*\]*\s*%?[,;.]?", re.IGNORECASE),  # [0.5], 50%, or with its sentence's comma
)
_SURELY_THOUSANDS = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*|,\d{3})")  # 1,250 alone may have a decimal comma
_NOTHING = ("", "-", "n/a", "na", "none", "null")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(,\d{3})+")


def number_in(value: Any) -> float | None:
    """None if it is no single number.

    >>> number_in(" 1e-3 "), number_in("tensor(0.5, device='cuda:0')"), number_in("True"), number_in("1,5")
    (0.001, 0.5, 1.0, None)
    """
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        if not isinstance(value, str):
            return None
    text = without_escapes(value).strip()
    if _SURELY_THOUSANDS.fullmatch(text):
        return float(text.replace(",", ""))
    for pattern in _DRESSED_NUMBERS:
        if match := pattern.fullmatch(text):
            return float(match["number"])
    return _TRUTH.get(text.lower())


def flattened(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The leaves of nested dicts, under their keys joined by dots."""
    if not isinstance(value, dict):
        yield ".".join(path), value
    elif len(path) < _DEEPEST_KEY:
        for key, item in value.items():
            yield from flattened(item, (*path, key))


class RowScalars:
    """A row without a step is at that of the row before it.

    Until the first step, rows are left out if the step has been named, and otherwise they are counted.
    """

    def __init__(self, step_name: str | None, file_name: str, flaws: dict[str, str]) -> None:
        self._step_name, self._file_name, self._flaws = step_name, file_name, flaws
        self._step: int | None = None

    @property
    def has_step(self) -> bool:
        return self._step is not None

    def of(self, row: Mapping[str, Any], wall_time: float, count: int) -> list[Scalar]:
        """`count` stands in for the step in a file that has none."""
        spellings = [name for name in row if name.lower() == STEP]
        step_name = self._step_name or next(iter(spellings), STEP)
        if row.get(step_name) is not None and not self._take_step(row[step_name]):
            return []
        if self._step is None and self._step_name:
            self._flaws[step_name] = (
                f"{self._file_name} has no {step_name!r}, which `scalars` names as the step."
                f"{did_you_mean(step_name, row)} It has {listing(list(row), 12)}."
            )
            return []
        step = count if self._step is None else self._step
        scalars = []
        for tag, value in row.items():
            if tag == step_name:
                continue
            number = number_in(value)
            if number is None:
                self._note_unread(tag, value)
            else:
                scalars.append((wall_time, tag, step, number))
        return scalars

    def _take_step(self, value: Any) -> bool:
        is_grouped = isinstance(value, str) and _GROUPED_DIGITS.fullmatch(value)
        step = number_in(value.replace(",", "") if is_grouped else value)
        if step is None or not math.isfinite(step) or abs(step) > _LARGEST_STEP:
            shown = shorten(repr(value), 40)
            self._flaws[WHOLE_FILE] = (
                f"{self._file_name} has {shown} as a step. Rows whose step is no number were left out."
            )
            return False
        if self._step is None and self._step_name:
            self._flaws.pop(self._step_name, None)
        self._step = int(step)
        return True

    def _note_unread(self, tag: str, value: Any) -> None:
        if tag in self._flaws or len(self._flaws) >= _MOST_FLAWS:
            return
        if str(value).lower() not in _NOTHING:
            shown = shorten(repr(value), 40)
            self._flaws[tag] = f"{self._file_name} has {shown} for {tag}, which is no plain number, and was left out."
