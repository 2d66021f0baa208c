"""Numbers as users type them: counts such as 1e3, durations such as 8h, sizes such as 10GiB."""

from __future__ import annotations

import math
import re

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.text import shorten

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_DURATION_PART = re.compile(rf"\s*{_NUMBER}\s*(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*")
_SECONDS = {"ms": 0.001, "d": 86400, "h": 3600, "m": 60, "s": 1}
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
_SIZE = re.compile(rf"{_NUMBER}\s*([kmgt])(i?)b?\b", re.IGNORECASE)


def parse_number(value: object) -> float:
    """A finite number, or arithmetic that gives one."""
    number = _computed(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < 1e300:
        raise ConfigError(f"{shorten(repr(value), 60)} is not a number. Write one like 2, 0.5 or 1e-4.")
    return number


def parse_count(value: object) -> int:
    number = parse_number(value)
    if number != math.floor(number):
        raise ConfigError(f"{value!r} is not a whole number. Round it.")
    return int(number)


def parse_duration(value: object) -> float:
    """Seconds.

    >>> parse_duration("1h30m"), parse_duration("01:30:00"), parse_duration(90)
    (5400.0, 5400.0, 90.0)
    """
    text = str(value).strip().lower()[:100]
    if clock := _CLOCK.fullmatch(text):
        return float(sum(int(part or 0) * _SECONDS[unit] for part, unit in zip(clock.groups(), "dhms", strict=True)))
    if text and not _DURATION_PART.sub("", text):
        return float(sum(float(size) * _seconds_in(unit) for size, unit in _DURATION_PART.findall(text)))
    try:
        return float(parse_number(value))
    except ConfigError:
        raise ConfigError(f"{shorten(repr(value), 60)} is not a duration. Write 90 (seconds), 45m or 1h30m.") from None


def parse_size(value: object) -> int:
    """Bytes.

    >>> parse_size("10GiB"), parse_size("2 * 1.5 MB")
    (10737418240, 3000000)
    """

    def in_bytes(match: re.Match[str]) -> str:
        return f"({match[1]} * {1024 if match[3] else 1000} ** {'kmgt'.index(match[2].lower()) + 1})"

    return round(parse_number(_SIZE.sub(in_bytes, value) if isinstance(value, str) else value))


def parse_compute(value: object) -> float | str:
    """Seconds, or a number of full runs, which stays text.

    >>> parse_compute("2h"), parse_compute("15 Full Runs")
    (7200.0, '15 runs')
    """
    if match := re.fullmatch(r"(.*?)\s*(?:full[ -]?)?runs?", str(value).strip().lower()[:100]):
        if (runs := parse_number(match[1])) < 1:
            raise ConfigError(f"{value!r} is too little for one run. Write at least `1 run`.")
        return f"{runs:.12g} runs"
    if (seconds := parse_duration(value)) <= 0:
        raise ConfigError(f"{value!r} is too little. Write a time such as 40h, or a number of runs such as `15 runs`.")
    return seconds


def compute_limits(budget: float | str | None) -> tuple[float, float]:
    """What `parse_compute` gave, as seconds and as full runs. One of them, or both, is infinite."""
    if isinstance(budget, str):
        return math.inf, float(budget.split()[0])
    return budget or math.inf, math.inf


def _computed(typed: str) -> object:
    """The value of the text as arithmetic. None if the text has no digit, or uses a name."""
    text = re.sub(r"^0+(?=\d)", "", typed.strip())
    if re.fullmatch(r"[-+\d. ]*\d,[\d,.]+", text):
        raise ConfigError(f"{typed!r} is not a number. Write decimals with a point, and no other separator.")
    if not re.search(r"\d", text):
        return None
    expression = Expression(text)
    if expression.names:
        return None
    return expression.evaluate({})


def _seconds_in(unit: str) -> float:
    if unit == "ms":
        return _SECONDS["ms"]
    return _SECONDS[unit[0]]
