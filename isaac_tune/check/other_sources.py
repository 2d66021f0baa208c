"""For a trainer whose metric is not where the sweep looks: where it does log, and the `scalars` line to add."""

from __future__ import annotations

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from isaac_tune.check.overrides import CheckMessage
from isaac_tune.clock import Throttle
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.metrics.metric import sanitise_tag, tags_of
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.sources.files import is_source_file, open_source
from isaac_tune.sources.setting import STEP, Scalars
from isaac_tune.sources.source import WHOLE_FILE
from isaac_tune.sources.wandb_file import MISSING_PACKAGE
from isaac_tune.text import did_you_mean, listing, without_escapes
from isaac_tune.trainers.checkpoints import files_of

_MOST_FILES = 100
_MOST_SCALARS = 20_000
_OUTPUT_BYTES = 1 << 18
_LONGEST_LINE = 500
_NAMES_A_REWARD = re.compile(r"rew|return|success|score", re.IGNORECASE)
_NAMES_A_STEP = (
    re.compile(r"(total|global|env).*(steps?|interacts)$|frames$", re.IGNORECASE),
    re.compile(r"(steps?|(\b|_)it|iter\w*|updates?|epochs?|episodes?)$", re.IGNORECASE),
)
_NAMED_NUMBER = re.compile(
    r"\b(?P<name>[a-z][\w/]*(?: [a-z][\w/]*){0,2})(?P<gap>[ \t:=|]+)(?P<number>[-+]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?)",
    re.IGNORECASE,
)

_NUMBER = r"(?:[-+.\w]|,\d)+"  # with nan, and with commas between thousands

_Curves = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class FoundSource:
    place: str
    scalars: Any
    """The value of the key."""
    tags: Sequence[str]
    flaw: str = ""


class OtherSources:
    """Looks through what one run has written and printed. What it finds is only ever proposed."""

    def __init__(self, reader: CurveReader) -> None:
        self._reader = reader
        self._wanted = list(map(sanitise_tag, tags_of(reader.spec.metric)))
        self._search = Throttle(duty_cycle=0.1)
        self._first_found: float | None = None

    def seconds_logging(self) -> float:
        """For how long it has been seen to log its metric elsewhere, while the sweep's own source has no file."""
        if self._reader.source_files:
            return 0.0
        if self._first_found is None and self._search.is_due:
            with self._search.turn(1.0):
                found = self._best()
            if found and (found.flaw or self._worth(found.tags)):
                self._first_found = time.monotonic()
        return 0.0 if self._first_found is None else time.monotonic() - self._first_found

    def messages(self) -> Iterator[CheckMessage]:
        found = self._best()
        if found is None or (self._reader.latest and not self._has_metric(found.tags)):
            return
        lines = f"Add this to the sweep:\ntrainer:\n  scalars: {yaml_line(found.scalars)}"
        if found.flaw:
            yield CheckMessage("note", f"It logs to {found.place}. {found.flaw} {lines}")
            return
        yield CheckMessage("note", f"It logs {listing(found.tags, 12)} to {found.place}. {lines}")
        if not self._has_metric(found.tags):
            hint = did_you_mean(self._reader.spec.metric or "reward", found.tags)
            yield CheckMessage("note", f"Then set `metric` to one of those tags.{hint}")

    def _best(self) -> FoundSource | None:
        """Of equals, a file is better than the console."""
        found = [*self._in_files(), *self._in_output()]
        return max(found, key=lambda each: self._worth(each.tags), default=None)

    def _worth(self, tags: Sequence[str]) -> int:
        if self._has_metric(tags):
            return 2
        return int(any(map(_NAMES_A_REWARD.search, tags)))

    def _has_metric(self, tags: Sequence[str]) -> bool:
        if not self._wanted:
            return any(tag in self._reader.setup.profile.reward_tags for tag in tags)
        return set(self._wanted) <= set(map(sanitise_tag, tags))

    def _in_files(self) -> Iterator[FoundSource]:
        work = self._reader.spec.folder.work
        written = sorted(filter(self._is_new, files_of(work)), key=lambda path: (len(path.parts), path))
        candidates = []
        for path in written:
            if path not in self._reader.source_files and (keys := _keys_for(path.relative_to(work), written)):
                candidates.append((path, keys))
        for path, keys in candidates[:_MOST_FILES]:
            source = open_source(path, Scalars(**keys))
            curves = defaultdict(list)
            for _, tag, _, value in islice(source.read_new(final=True), _MOST_SCALARS):
                curves[tag].append(value)
            if source.flaws.get(WHOLE_FILE) == MISSING_PACKAGE:
                yield FoundSource("W&B", "wandb", [], MISSING_PACKAGE)
            elif curves:
                place = {"wandb": "W&B", "tensorboard": "TensorBoard"}.get(keys["source"], str(path.relative_to(work)))
                if not source.has_own_steps and (step_name := _step_among(curves)):
                    keys["step"] = step_name
                    del curves[step_name]
                yield FoundSource(place, keys if len(keys) > 1 else keys["source"], list(curves))

    def _is_new(self, path: Path) -> bool:
        with contextlib.suppress(OSError):
            return path.stat().st_mtime >= self._reader.started
        return False

    def _in_output(self) -> Iterator[FoundSource]:
        """Each name that is printed with changing numbers is a tag. The step and the metric get a pattern each."""
        curves, gaps = _printed_curves(self._reader.spec.folder.output)
        step_name = _step_among(curves)
        groups = {name: re.sub(r"\W+", "_", name) for name in curves if name != step_name}
        chosen = [name for name, group in groups.items() if sanitise_tag(group) in self._wanted]
        chosen = chosen or list(filter(_NAMES_A_REWARD.search, groups))[:3]
        if not chosen:
            return
        patterns = [rf"\b{step_name}{gaps[step_name]}(?P<{STEP}>[\d,]*\d)"] if step_name else []
        patterns += [rf"\b{name}{gaps[name]}(?P<{groups[name]}>{_NUMBER})" for name in chosen]
        yield FoundSource("the console", {"console": patterns}, [groups[name] for name in chosen])


def _keys_for(path: Path, written: Sequence[Path]) -> dict[str, Any] | None:
    """The settings of `scalars` that would read the file."""
    for name in ("tensorboard", "wandb"):
        if is_source_file(path, Scalars(source=name)):
            return {"source": name}
    if "wandb" in path.parts[:-1]:  # its copies of the configuration and the console
        return None
    if path.suffix in (".csv", ".tsv", ".jsonl", ".ndjson", ".json"):
        return {"source": _pattern_for(path, written)}
    return None


def _pattern_for(path: Path, written: Sequence[Path]) -> str:
    """The shortest end of the path that tells it from the other files. A word with a digit may differ between runs."""
    parts = [re.sub(r"(?:[^\W_]*\d[^\W_]*[-_.:]?)*[^\W_]*\d[^\W_]*", "*", part) for part in path.parts]
    shortest = 2 if "*" in parts[-1] else 1
    for length in range(shortest, len(parts) + 1):
        pattern = "/".join(parts[-length:])
        if sum(other.match(pattern) for other in written) == 1:
            return pattern
    return "{run_dir}/" + "/".join(parts)


def _step_among(curves: _Curves) -> str | None:
    """The name that is most like a step's, of those whose numbers are whole and only grow."""
    for pattern in _NAMES_A_STEP:
        for name, values in curves.items():
            is_growing = all(earlier <= later for earlier, later in pairwise(values))
            if pattern.search(name) and is_growing and all(map(float.is_integer, values)):
                return name
    return None


def _printed_curves(output: Path) -> tuple[_Curves, dict[str, str]]:
    """With a pattern for what stands between each name and its number."""
    curves, gaps = defaultdict(list), {}
    with contextlib.suppress(OSError):
        text = without_escapes(output.read_bytes()[-_OUTPUT_BYTES:].decode(errors="replace"))
        for line in text.splitlines():
            for match in _NAMED_NUMBER.finditer(line[:_LONGEST_LINE]):
                curves[match["name"]].append(float(match["number"].replace(",", "")))
                gaps[match["name"]] = re.sub(r"\s+", r"\\s*", match["gap"].replace("|", r"\|"))
    return {name: values for name, values in curves.items() if len(set(values)) > 1}, gaps
