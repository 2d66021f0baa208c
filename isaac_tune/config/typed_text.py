"""Text as people really save and type it: any usual encoding, tabs, and what a word processor put in."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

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
    return re.sub(r"\r+\n|\r", "\n", _decode(data)).rstrip("\x1a\0")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if data[1:8:2] == b"\0\0\0\0" or data[0:8:2] == b"\0\0\0\0":
        return data.decode("utf-16-le" if data[0] else "utf-16-be", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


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
