"""The arguments that reproduce a configuration, for a shell or as YAML."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from isaac_tune.model import Params
from isaac_tune.report.parameters import recorded_space
from isaac_tune.space.entries import Fixed
from isaac_tune.space.syntax import describe_entry
from isaac_tune.trainers.command import build_command


class _Dumper(yaml.SafeDumper):
    """Quotes the text `1e-4`, which a sweep file and OmegaConf would read as a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def arguments_of(settings: Mapping[str, Any], params: Params) -> dict[str, dict[str, Any]]:
    """The fixed and the searched arguments. What `params` lacks is left to the trainer's defaults."""
    values = recorded_space(settings).fixed | params
    return {
        section: {key: values[key] for key in settings.get(section, {}) if key in values}
        for section in ("runner_args", "hydra_args")
    }


def as_shell(arguments: Mapping[str, Mapping[str, Any]]) -> str:
    return shell_line(build_command([], arguments["runner_args"], arguments["hydra_args"]))


def as_yaml(arguments: Mapping[str, Mapping[str, Any]]) -> str:
    """In a sweep file's own syntax."""
    sections = {
        section: {key: describe_entry(Fixed(value)) for key, value in values.items()}
        for section, values in arguments.items()
    }
    return yaml.dump(sections, Dumper=_Dumper, sort_keys=False, width=10_000).rstrip("\n")


def shell_line(words: Iterable[str]) -> str:
    r"""One line that a shell splits into these very words, and that cannot steer a terminal.

    >>> print(shell_line(["lr=0.1", "dims=[8,8]", "note=a\x1b"]))
    lr=0.1 'dims=[8,8]' $'note=a\x1b'
    """
    return " ".join(shlex.quote(word) if word.isprintable() else _dollar_quoted(word) for word in words)


def _dollar_quoted(word: str) -> str:
    pieces = (
        letter if letter.isprintable() and letter not in "\\'" else "".join(f"\\x{byte:02x}" for byte in _bytes(letter))
        for letter in word
    )
    return f"$'{''.join(pieces)}'"


def _bytes(letter: str) -> bytes:
    try:
        return os.fsencode(letter)  # as the trainer got it
    except UnicodeError:
        return letter.encode(errors="surrogatepass")
