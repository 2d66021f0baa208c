"""What a run's other tags were at the moment that is scored."""

from __future__ import annotations

import math
import re
import zlib
from array import array
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.model import Curve
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.sources.run_scalars import is_evaluation

_MOST_TAGS = 200
_LONGEST_TAG = 200


@dataclass
class _Series:
    values: array[float] = field(default_factory=lambda: array("d"))
    first_step: int = 0
    last_step: int = 0


class TagValues:
    """Reads the run's scalars again, up to a step. They are not kept while it trains, which would take much memory."""

    def __init__(self, reader: CurveReader, until: float = math.inf) -> None:
        self._profile = reader.setup.profile
        self._derived = reader.terms.derived
        self._offset = reader.resume_point.offset if reader.resume_point else 0
        by_writer: dict[tuple[str, Path], _Series] = {}
        cut_time, next_position = reader.timeline.first_past(until) or (math.inf, math.inf)
        folders = {path: path.parent for path in reader.source_files}
        for (wall_time, tag, step, value), path in reader.scalars_again():
            if wall_time > cut_time:
                break
            if wall_time == cut_time and step >= next_position:
                continue
            series = by_writer.get((tag, folders[path]))
            if series is None:
                series = by_writer[tag, folders[path]] = _Series(first_step=step)
            series.values.append(value)
            series.last_step = step

        next_step = next_position - self._offset
        self._series: dict[str, _Series] = {}
        for (tag, folder), series in by_writer.items():
            if series.last_step == next_step and not reader.extent.counts_points:
                series.values.pop()  # it was logged just before the tag that moved the run on
            if series.values and not (tag in self._series and is_evaluation(folder)):
                self._series[tag] = series

    def means(self, window: str | None) -> dict[str, float]:
        """Each tag's own noise sets its window, unless the score names one. A single point would be luck."""
        if not window or window == "last":
            window = "auto"
        means = {}
        for tag, series in self._series.items():
            value = score_curve(series.values, window)
            means[tag] = math.nan if value is None else value
        return means

    def curve(self, tag: str) -> Curve:
        """With evenly spaced steps, and only its finite points."""
        series = self._series.get(tag)
        if series is None:
            return Curve()
        steps = np.linspace(series.first_step, series.last_step, len(series.values)) + self._offset
        is_finite = np.isfinite(series.values)
        values = np.asarray(series.values)[is_finite].tolist()
        return Curve(steps[is_finite].tolist(), values, len(values))

    @property
    def has_moved(self) -> bool:
        """Whether any tag was logged at two steps."""
        return any(series.first_step != series.last_step for series in self._series.values())

    @property
    def checksum(self) -> str:
        """Equal for runs whose curves are all equal, but for the derived ones and those that measure the machine."""
        checksum = 0
        for tag, series in sorted(self._series.items()):
            if tag not in self._derived and not re.search(self._profile.timing_tags or "(?!)", tag):
                checksum = zlib.crc32(tag.encode(errors="replace") + series.values.tobytes(), checksum)
        return f"{checksum:08x}"


def kept_values(values: Mapping[str, float], named: Collection[str]) -> dict[str, float]:
    """Within a limit, since each goes into the journal: the named tags, then the others in the order they came."""
    wanted = set(map(sanitise_tag, named))
    finite = [tag for tag, value in values.items() if math.isfinite(value)]
    usable = [tag for tag in finite if len(tag) <= _LONGEST_TAG]
    kept = sorted(usable, key=lambda tag: sanitise_tag(tag) not in wanted)[:_MOST_TAGS]
    return {tag: float(f"{values[tag]:.7g}") for tag in kept}
