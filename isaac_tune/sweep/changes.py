"""What differs from a sweep's last invocation: where it looks, which may change, or what a score means."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from isaac_tune.config.recorded import RecordedSweep
from isaac_tune.metrics.reader import sanitise_tag
from isaac_tune.model import Outcome, canonical
from isaac_tune.space.entries import PerVariant
from isaac_tune.space.syntax import describe_entry
from isaac_tune.store.state import SweepState
from isaac_tune.text import shorten
from isaac_tune.trainers.resolution import recognise

_Values = dict[str, Any]
_INSTALLED_PROGRAM = re.compile(r"/(bin/[^/]+|python[\d.]*|python\.sh|isaaclab\.sh)$")


class Changes:
    """Each is a line that says what it was, and what it is now."""

    def __init__(self, state: SweepState, settings: _Values, project_dir: str) -> None:
        self._project_dir = project_dir
        self._state, self._settings = state, settings
        self._before, self._now = RecordedSweep(state.settings), RecordedSweep(settings)
        self.of_meaning = [*self._of_objective(), *self._of_fixed_values(), *self._of_dropped_repeats()]
        self.of_space = list(self._of_space())
        self.of_search = list(_differences(_search(state.settings), _search(settings)))

    def _of_objective(self) -> Iterator[str]:
        state, settings = self._state, self._settings
        before = _meaning(state.settings, self._before, [state.project_dir])
        now = _meaning(settings, self._now, [self._project_dir, state.project_dir])
        if settings["seed"] is not None:
            before["seed"], now["seed"] = state.seed, settings["seed"]
        if before["metric"] is None and now["metric"]:  # naming the tag that was found by itself changes nothing
            found = next((run.result.metric for run in state.with_outcome(Outcome.COMPLETED) if run.result), None)
            before["metric"] = found
        if _is_same_tag(before["metric"], now["metric"]):
            before["metric"] = now["metric"]
        if state.settings.get("evaluate") and not settings["evaluate"]:
            before["evaluate"] = state.settings["evaluate"]
        return _differences(before, now)

    def _of_fixed_values(self) -> Iterator[str]:
        """A value that all runs get must be the one that the earlier runs got."""
        before, now = _entries(self._before), _entries(self._now)
        fixed_before, fixed_now = self._before.space.fixed, self._now.space.fixed
        sent_before, sent_now = _sent_keys(self._before), _sent_keys(self._now)
        for key in before | now:
            line = _difference(key, before, now)
            if key in sent_now and key not in fixed_now:
                if key not in before and key.startswith("$") and key[1:] in self._state.settings["env"]:
                    yield f"{key}: was fixed, and the value that it had is not recorded"
            elif self._is_dropped_with_variant(key):
                continue
            elif key in sent_before and key not in fixed_before:
                value = canonical(fixed_now[key]) if key in fixed_now else "VALUE"
                yield f"{line}. To hold it at one value and keep the runs, write {{choice: [{value}]}}"
            elif _sent_value(key, sent_before, fixed_before) != _sent_value(key, sent_now, fixed_now):
                yield _difference(key, fixed_before, fixed_now)

    def _is_dropped_with_variant(self, key: str) -> bool:
        """Whether only variants set it, none does now, and the others still get what they got."""
        before, now = self._before.layout, self._now.layout
        if not isinstance(before.entries.get(key), PerVariant) or not self._settings.get("variants"):
            return False
        return before.own_entries.get(key) == now.own_entries.get(key)

    def _of_dropped_repeats(self) -> Iterator[str]:
        before, now = _search(self._state.settings), _search(self._settings)
        if set(before["seeds"]) - set(now["seeds"]):
            yield _difference("seeds", before, now)
        elif now["repeat_run_count"] < before["repeat_run_count"]:
            yield _difference("repeat_run_count", before, now)
        kept_tasks = {name: now["tasks"].get(name) for name in before["tasks"]}
        if canonical(kept_tasks) != canonical(before["tasks"]) or (now["tasks"] and not before["tasks"]):
            yield _difference("tasks", before, now)

    def _of_space(self) -> Iterator[str]:
        yield from _differences(_entries(self._before), _entries(self._now))
        yield from _differences(
            *({"constraints": each["constraints"]} for each in (self._state.settings, self._settings))
        )


def _is_same_tag(first: str | None, second: str | None) -> bool:
    """One may be the other as Isaac Lab's scripts spell it. Two different tags can share that spelling."""
    return first is not None and second is not None and (sanitise_tag(first) == second or sanitise_tag(second) == first)


def _portable(word: str, projects: Sequence[str]) -> str:
    """Where the project and the installed programs lie is no part of a score's meaning. Any other path is."""
    key, equals, path = word.partition("=")
    if not equals:
        path = word
    if path.startswith(("/", "./")):
        path = os.path.normpath(path)
    if project := next((project for project in projects if project and path.startswith(f"{project}/")), None):
        path = os.path.relpath(path, project)
    if not equals and _INSTALLED_PROGRAM.search(f"/{path}"):
        path = re.sub(r"^python[\d.]*$", "python", os.path.basename(path))
    return f"{key}={path}" if equals else path


def _meaning(settings: _Values, recorded: RecordedSweep, projects: Sequence[str]) -> _Values:
    style = recorded.style.model_dump(exclude_defaults=True)
    return {
        "command": " ".join(_portable(word, projects) for word in settings["command"]),
        "library": recognise(settings["command"]).name,
        "trainer's arguments": {key: value for key, value in style.items() if value != "isaac_lab"},
        "metric": settings["metric"],
        "continue --length": settings.get("longer_length"),
        **{key: settings.get(key) for key in ("mode", "score", "seed_arg")},
    }


def _search(settings: _Values) -> _Values:
    return {key: settings[key] for key in ("strategy", "repeat_run_count")} | {
        "seeds": settings.get("seeds", []),
        "tasks": settings.get("tasks", {}),
    }


def _entries(recorded: RecordedSweep) -> _Values:
    return {key: describe_entry(entry) for key, entry in recorded.layout.entries.items()}


def _sent_keys(recorded: RecordedSweep) -> set[str]:
    unsent = () if recorded.style.wandb_config else recorded.layout.keys("variables")
    return recorded.layout.entries.keys() - unsent


def _sent_value(key: str, sent: set[str], fixed: _Values) -> str | None:
    return canonical(fixed[key]) if key in sent and key in fixed else None


def _differences(before: _Values, now: _Values) -> Iterator[str]:
    for key in before | now:
        if (key in before, canonical(before.get(key))) != (key in now, canonical(now.get(key))):
            yield _difference(key, before, now)


def _difference(key: str, before: _Values, now: _Values) -> str:
    was, is_now = (shorten(canonical(values[key]), 200) if key in values else "absent" for values in (before, now))
    return f"{key}: was {was}, is now {is_now}"
