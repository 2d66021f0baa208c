"""Text as people really save and type it: any usual encoding, tabs, and what a word processor put in."""

from __future__ import annotations

import re
from json import detect_encoding
from pathlib import Path

from bs4 import UnicodeDammit

from isaac_tune.errors import ConfigError

MAX_BYTES = 256 * 1024

_QUOTED_OR_COMMENT = re.compile(r"""((?<![^\s\[{,])(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')|(?<!\S)#.*)""")
# What word processors, web pages and chat programs put in place of plain characters.
_LOOKALIKES = str.maketrans(
    {"\t": " ", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u3000": " ", "\u200b": None, "\ufeff": None}
    | {"\u2212": "-", "\uff1a": ":"}
)
_CURLY_QUOTED = re.compile(
    r"(?<![^\s\[{,])(?:[\u201c\u201e]([^\u201c\u201d\"\\]*)[\u201c\u201d]|\u2018([^\u2019']*)\u2019)"
)
_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_LONG_DASH_FLAG = re.compile(r"(?<![^\s\[{,])[\u2013\u2014]-?(?=[A-Za-z])")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES // 1024} KiB. Is it the right file?")
    # The first encoding that fits. A statistical guess would misread some valid UTF-8.
    text = UnicodeDammit(data, user_encodings=[detect_encoding(data), "cp1252"]).unicode_markup or ""
    return re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a\0")


def plain_yaml(text: str) -> str:
    """With the same lines, so that their numbers still hold."""
    text = _CODE_FENCE.sub("", text)
    tab_width = min(map(len, re.findall(r"^( +)[^\s#]", text, re.MULTILINE)), default=2)
    return "\n".join(_plain_line(line, tab_width) for line in text.split("\n"))


def _plain_line(line: str, tab_width: int) -> str:
    indentation = re.match(r"[ \t]*", line).group()  # type: ignore[union-attr]
    parts = _QUOTED_OR_COMMENT.split(line[len(indentation) :])
    parts[::2] = map(_plain_characters, parts[::2])
    return indentation.expandtabs(tab_width) + "".join(parts)


def _plain_characters(text: str) -> str:
    text = _LONG_DASH_FLAG.sub("--", text.translate(_LOOKALIKES))
    return _CURLY_QUOTED.sub(lambda match: f"'{match[2]}'" if match[1] is None else f'"{match[1]}"', text)
