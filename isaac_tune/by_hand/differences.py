"""What sets one run apart from another, in a few words each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.text import short_names, shorten_front, value_text
from isaac_tune.trainers.records import groups_of

_LONGEST_VALUE = 60


def differences(run: HandRun, baseline: HandRun) -> list[str]:
    """The reward's keys come first. Two libraries have other keys altogether, so only those of both are compared."""
    found = []
    is_same_library = run.profile.name == baseline.profile.name
    if not is_same_library:
        found.append(run.profile.name)
    if run.task and baseline.task and run.task != baseline.task:
        found.append(run.task)
    if run.settings and baseline.settings:
        ours, theirs = _set_values(run.settings), _set_values(baseline.settings)
        changes = dict(_changed(ours, theirs))
        if is_same_library:
            changes.update(_added(ours, theirs))
            changes.update(dict.fromkeys(_only_in(theirs, ours), "without {}"))
        names = short_names(changes, among=[*ours, *theirs])
        for key in sorted(changes, key=lambda key: not run.profile.shapes_reward(f"{key}.")):
            found.append(changes[key].replace("{}", names[key], 1))
    if is_same_library:  # only some libraries record their code
        found += run.code.differences(baseline.code)
    return found


def _set_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _changed(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in ours.items():
        if key in theirs and value != theirs[key]:
            yield key, _assignment(value)


def _added(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key in _only_in(ours, theirs):
        if key in ours:
            yield key, _assignment(ours[key])
        elif f"{key}.weight" in ours:
            yield key, f"with {{}} (weight {value_text(ours[f'{key}.weight'])})"
        else:
            yield key, "with {}"


def _only_in(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """A group that is missing as a whole is named once."""
    their_groups = {group for key in theirs for group in groups_of(key)}
    outermost = []
    for key in ours:
        lacking = [group for group in groups_of(key) if group not in their_groups]
        outermost += lacking[:1]
    return list(dict.fromkeys(outermost))


def _assignment(value: Any) -> str:
    is_short_float = isinstance(value, float) and len(repr(value)) < 10
    text = repr(value) if is_short_float else value_text(value)
    return "{}=" + shorten_front(text, _LONGEST_VALUE)
