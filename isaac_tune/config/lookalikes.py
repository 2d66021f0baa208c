"""Fixed values that look like a search or like a shell's variable. They are sent as they stand, with a warning."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from isaac_tune.config.arms import section_of
from isaac_tune.config.trainer import TrainerCall
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.yaml_text import yaml_line
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.entries import Fixed
from isaac_tune.space.hydra_sweeps import form_of_hydra_sweep
from isaac_tune.space.syntax import is_form, parse_entry
from isaac_tune.space.template import placeholders
from isaac_tune.text import shorten
from isaac_tune.trainers.hydra import NAME_LISTS

_SHELL_VARIABLE = re.compile(r"\$(?:[A-Z_][A-Z0-9_]+|\{[A-Z_][A-Z0-9_]*\})")
_CALL = re.compile(r"\s*(?:\w+\.)?(?P<kind>log_?uniform|uniform|randint|choice|grid_search)\((?P<inside>.*)\)\s*")
_OUR_KINDS = {"log_uniform": "loguniform", "randint": "int", "grid_search": "choice"}
_SHELLS = ("sh", "bash", "zsh", "dash")


def unsearched_syntax(command: Sequence[str], trainer: TrainerCall) -> Iterator[str]:
    yield from _in_command(command, trainer)
    for key, entry in trainer.space.entries.items():
        section = trainer.layout.places[trainer.space.owners[key]][0]
        reads_commas = section == "hydra_args" and key in trainer.layout.places and key not in NAME_LISTS
        if isinstance(entry, Fixed) and not entry.is_explicit:
            remedies = _remedies(entry.value, trainer, reads_commas)
        elif isinstance(entry, Choice) and key in trainer.layout.places:
            remedies = _remedies(list(entry.values), trainer, reads_commas=False)
        else:
            continue
        for value, remedy in remedies:
            shown = shorten(yaml_line(value), 60)
            silencer = " If it is meant so, write {value: ...} around it." if isinstance(entry, Fixed) else ""
            yield f"{key}: {shown} is sent as it stands. {remedy}{silencer}"


def _in_command(command: Sequence[str], trainer: TrainerCall) -> Iterator[str]:
    if "-c" in command and any(word.rpartition("/")[2].startswith((*_SHELLS, "python")) for word in command):
        return  # a script, in a language of its own
    for word in command:
        key, equals, value = word.partition("=")
        section = section_of(key)
        reads_commas = bool(equals) and section == "hydra_args" and key not in NAME_LISTS and not key.isupper()
        for _, remedy in _remedies(value if equals else word, trainer, reads_commas):
            place = "" if _SHELL_VARIABLE.search(word) else f" That goes under {section}."
            yield f"command: {shorten(word, 60)} is sent as it stands. {remedy}{place}"


def _remedies(value: Any, trainer: TrainerCall, reads_commas: bool) -> Iterator[tuple[Any, str]]:
    if isinstance(value, str):
        if remedy := _remedy_for_text(value, trainer, reads_commas):
            yield value, remedy
    elif isinstance(value, list):
        for item in value:
            yield from _remedies(item, trainer, reads_commas=False)
    elif isinstance(value, dict) and list(value) != ["verbatim"]:
        try:
            parse_entry(value)
        except ConfigError as error:
            yield value, str(error) if is_form(value) else "To search, write a form such as {uniform: [low, high]}."
        else:
            yield from _remedies(list(value.values()), trainer, reads_commas=False)


def _remedy_for_text(text: str, trainer: TrainerCall, reads_commas: bool) -> str | None:
    if any(trainer.space.key_named(name) for name in placeholders(text)):
        return f"To fill it in, write {yaml_line({'template': text})}."
    if variable := _SHELL_VARIABLE.search(text):
        return f"No shell runs, so {variable[0]} is not expanded: write its value out."
    is_call = re.fullmatch(r"\s*[\w.]+\(.*\)\s*", text)
    form = form_of_hydra_sweep(text) if is_call or (reads_commas and _is_list_of_words(text)) else None
    if form is None and (call := _CALL.fullmatch(text)):
        return f"To search, write {{{_OUR_KINDS.get(call['kind'], call['kind'])}: [{call['inside'].strip('[]')}]}}."
    return f"To search, write {yaml_line(form)}." if form else None


def _is_list_of_words(text: str) -> bool:
    """A sentence may have commas too."""
    return all(" " not in word.strip() for word in text.split(","))
