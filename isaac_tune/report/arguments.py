"""The arguments that reproduce a configuration, for a shell or as YAML."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable

from isaac_tune.config.call import sent_values
from isaac_tune.config.recorded import RecordedSweep
from isaac_tune.inputs.yaml_text import yaml_block
from isaac_tune.model import Params
from isaac_tune.space.entries import Fixed
from isaac_tune.space.syntax import describe_entry


def as_shell(recorded: RecordedSweep, params: Params) -> str:
    return shell_line(recorded.call(params).argv)


def as_yaml(recorded: RecordedSweep, params: Params) -> str:
    """In a sweep file's own syntax."""
    values = sent_values(recorded.space.fixed, params, recorded.style)
    sections = recorded.layout.arrange({key: describe_entry(Fixed(value)) for key, value in values.items()})
    shown = {name: sections[name] for name in ("runner_args", "hydra_args")}
    if variables := recorded.call(params).env:
        shown["env"] = variables
    if sections["files"]:
        shown["files"] = sections["files"]
    return yaml_block(shown).rstrip("\n")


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
