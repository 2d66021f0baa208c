"""The numbers that an evaluation gave: in JSON that it printed or wrote, or in tags that it logged."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from isaac_tune.metrics.event_file import EventFile
from isaac_tune.metrics.reader import sanitise_tag
from isaac_tune.run.discovery import event_files_under
from isaac_tune.text import without_escapes

_LARGEST_JSON = 2**18
_DEEPEST_KEY = 8


def read_results(output: Path, work: Path, output_dir: Path) -> dict[str, float]:
    """A tag's points, one for each episode, are averaged. Of two values with one name, the printed one counts."""
    points: dict[str, list[float]] = {}
    for path in sorted(event_files_under(work)):
        for _, tag, _, value in EventFile(path).read_new(True):
            points.setdefault(tag, []).append(value)
    results = {tag: sum(values) / len(values) for tag, values in points.items()}
    for path in [*sorted(output_dir.glob("*.json")), output]:
        with contextlib.suppress(OSError):
            text = path.read_bytes()[-_LARGEST_JSON:].decode(errors="replace")
            results |= dict(_numbers(last_json_object(without_escapes(text)), ()))
    return results


def last_json_object(text: str) -> dict[str, Any]:
    """It may span lines, and stand among other text."""
    decoder = json.JSONDecoder()
    last: dict[str, Any] = {}
    position = text.find("{")
    while position >= 0:
        try:
            found, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            found, end = None, position + 1
        last = found or last
        position = text.find("{", end)
    return last


def _numbers(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict) and len(path) < _DEEPEST_KEY:
        for key, item in value.items():
            yield from _numbers(item, (*path, key))
    elif isinstance(value, int | float):
        with contextlib.suppress(OverflowError):
            yield ".".join(path), float(value)


def score_in(results: Mapping[str, float], metric: str) -> float | None:
    by_spelling = {sanitise_tag(name): value for name, value in results.items()} | dict(results)
    return by_spelling.get(metric)
