"""Text as people really save it: in any usual encoding, and after a word processor or a web page has changed it."""

from __future__ import annotations

import re
from json import detect_encoding
from pathlib import Path

from isaac_tune.errors import ConfigError

_MAX_BYTES = 256 * 1024
_ODD_SPACES = "\t\u00a0\u202f\u2009\u3000"
_INVISIBLE = "\u200b\ufeff"
_SPACE = f"[ {_ODD_SPACES}{_INVISIBLE}]"
_AS_SPACES = str.maketrans(dict.fromkeys(_ODD_SPACES, " ") | dict.fromkeys(_INVISIBLE))

_TYPOGRAPHIC = re.compile(f"[{_ODD_SPACES}{_INVISIBLE}\u2013\u2014\u2018\u2019\u201c-\u201e\u2212\uff1a]")

_STRAIGHT_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'(?!'))"""
_CURLY_QUOTED = r"(?:[\u201c\u201e](?P<double>[^\u201c\u201d\"\\]*)[\u201c\u201d]|\u2018(?P<single>[^\u2019']*)\u2019)"
_LONG_DASH = r"[\u2013\u2014]-?(?=[A-Za-z])"
_NUMBER = re.compile(r"[-+\u2212]?(\d+\.?\d*|\.\d+)([eE][-+\u2212]?\d+)?")

_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_START = re.compile(rf"(?P<indent>{_SPACE}*)(?P<dashes>(?:-{_SPACE}+)*)")
_KEY = re.compile(
    rf"(?P<key>{_STRAIGHT_QUOTED}|[^\s#\[{{'\"][^#\uff1a]*?){_SPACE}*:(?:{_SPACE}+|$)|"
    rf"(?P<ascii_key>[-+~\u2013\u2014]*[A-Za-z_][A-Za-z0-9_.-]*)\uff1a{_SPACE}*"
)
_VALUE_AND_COMMENT = re.compile(
    rf"(?P<value>{_STRAIGHT_QUOTED}|{_CURLY_QUOTED}|.*?){_SPACE}*(?P<comment>(?<={_SPACE})#.*)?"
)
_BLOCK_HEADER = re.compile(r"(?:[&!]\S+ +)*[|>][-+\d]*")
_FLOW_ITEM = re.compile(
    rf"{_SPACE}*(?:(?P<item>{_STRAIGHT_QUOTED}|{_CURLY_QUOTED})|(?P<key>[A-Za-z_][A-Za-z0-9_.-]*)\uff1a(?={_SPACE}|\[|\d)|"
    rf"(?P<unclosed>['\"].*)|(?P<comment>#.*)|(?P<mark>[\[\]{{}},]|:(?={_SPACE}|$))|(?P<plain>(?:(?!:{_SPACE}|{_SPACE}#|:$)[^\[\]{{}},])+))"
)
_COMMAND_PART = re.compile(
    rf"{_STRAIGHT_QUOTED}|(?<![^\s=])(?P<curly>{_CURLY_QUOTED})|(?<!\S)(?P<dash>{_LONG_DASH})|{_SPACE}"
)


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit  # here, as it would take a fifth of the time of `status`

    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > _MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {_MAX_BYTES // 1024} KiB. Is it the right file?")
    # The first encoding that fits. A statistical guess would misread some valid UTF-8.
    text = UnicodeDammit(data, user_encodings=[detect_encoding(data), "cp1252"]).unicode_markup or ""
    return re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a\0")


def plain_yaml(text: str) -> str:
    """Replace typographic spaces, quotes and dashes where they are YAML syntax. Line numbers stay the same."""
    text = _CODE_FENCE.sub("", text)
    tab_width = min(map(len, re.findall(r"^( +)[^\s#]", text, re.MULTILINE)), default=2)
    repair = _Repair(tab_width)
    lines = []
    for line in text.split("\n"):
        repaired = repair.line(line)  # it must see every line, to follow the file's structure
        lines.append(repaired if _TYPOGRAPHIC.search(line) else line)
    return "\n".join(lines)


def plain_command(text: str) -> str:
    """Replace a command's typographic spaces and quotes, and the long dashes of its flags."""

    def repair(match: re.Match[str]) -> str:
        if match["curly"]:
            return _straightened(match)
        if match["dash"]:
            return "--"
        return match[0] if len(match[0]) > 1 else match[0].translate(_AS_SPACES)

    return _COMMAND_PART.sub(repair, text)


class _Repair:
    """Repairs the lines of one YAML file, in their order."""

    def __init__(self, tab_width: int) -> None:
        self._tab_width = tab_width
        self._open_brackets = 0
        self._text_below: int | None = None
        """Lines that are indented further than this go on with a text."""
        self._text_indent: str | None = None
        self._plain_below: int | None = None
        """Likewise for a text without quotes, in which a bracket opens nothing."""
        self._open_quote = ""
        """The quote that opened a text inside brackets, if that text goes on in the next line."""

    def line(self, line: str) -> str:
        if self._open_quote:
            return self._rest_of_quoted(line)
        start = _START.match(line)
        assert start
        indent = start["indent"].expandtabs(self._tab_width).translate(_AS_SPACES)
        body = line[len(start["indent"]) :]
        if self._text_below is not None and (not body or len(indent) > self._text_below):
            return self._text_line(line, start["indent"])
        self._text_below = self._text_indent = None
        if self._plain_below is not None and len(indent) > self._plain_below and body.startswith(("[", "{")):
            return indent + body
        if body and (self._plain_below is None or len(indent) <= self._plain_below):
            self._plain_below = None
        if self._open_brackets:
            return indent + self._flow(body)
        dashes = start["dashes"].translate(_AS_SPACES)
        return indent + dashes + self._entry(line[start.end() :], len(indent), len(dashes))

    def _text_line(self, line: str, indent: str) -> str:
        """Only the indentation of the text's first line is syntax."""
        if not line.strip():
            if self._text_indent is None or "\t" in self._text_indent:
                return line.lstrip("\t")
            return line
        if self._text_indent is None:
            self._text_indent = indent
        own = self._text_indent if line.startswith(self._text_indent) else indent
        return own.expandtabs(self._tab_width).translate(_AS_SPACES) + line[len(own) :]

    def _entry(self, text: str, indent: int, dashes: int) -> str:
        key = _KEY.match(text)
        if key is None or (dashes and _is_colon_inside_text(key)):
            goes_on_below = self._plain_below
            value = self._value(text, indent if dashes else None)
            if not dashes and text and not text.startswith(("[", "{", "#", "'", '"', "&", "!", "---")):
                self._plain_below = indent - 1 if goes_on_below is None else goes_on_below
            return value
        return f"{_plain_key(key['key'] or key['ascii_key'])}: {self._value(text[key.end() :], indent + dashes)}"

    def _value(self, text: str, column: int | None) -> str:
        if text.startswith(("[", "{")):
            return self._flow(text)
        if text.startswith("#"):
            return text
        parts = _VALUE_AND_COMMENT.fullmatch(text)
        assert parts
        value = parts["value"]
        is_left_open = value.startswith(("'", '"')) and not re.fullmatch(_STRAIGHT_QUOTED, value)
        if _BLOCK_HEADER.fullmatch(value) or is_left_open:
            self._text_below = column
        elif value and not value.startswith(("'", '"', "&", "!", "*")):
            self._plain_below = column
        if is_left_open:
            return text
        return f"{_plain_scalar(value)} {parts['comment'] or ''}".rstrip(" ")

    def _flow(self, text: str) -> str:
        return _FLOW_ITEM.sub(self._flow_item, text).rstrip("" if self._open_quote else f" {_ODD_SPACES}")

    def _rest_of_quoted(self, line: str) -> str:
        closed = re.match(_STRAIGHT_QUOTED, f"{self._open_quote} {line}")
        if closed is None:
            return line
        self._open_quote = ""
        end = closed.end() - 2
        return line[:end] + self._flow(line[end:])

    def _flow_item(self, match: re.Match[str]) -> str:
        if mark := match["mark"]:
            self._open_brackets = max(0, self._open_brackets + (mark in "[{") - (mark in "]}"))
            return f"{mark} " if mark in ":," else mark
        if match["unclosed"]:
            self._open_quote = match["unclosed"][0]
            return match["unclosed"]
        if match["key"]:
            return f"{match['key']}: "
        if match["comment"]:
            return f" {match['comment']}"
        item = (match["item"] or match["plain"]).strip(f" {_ODD_SPACES}{_INVISIBLE}")
        return _plain_scalar(re.sub(f"^{_LONG_DASH}(?=[\\w.-]+$)", "--", item))


def _is_colon_inside_text(key: re.Match[str]) -> bool:
    """In a list's item, a full-width colon with no space after it ends no key."""
    return bool(key["ascii_key"]) and not key[0][-1].isspace()


def _plain_key(key: str) -> str:
    return _plain_scalar(re.sub(f"^{_LONG_DASH}", "--", key).translate(_AS_SPACES))


def _plain_scalar(value: str) -> str:
    if quoted := re.fullmatch(_CURLY_QUOTED, value):
        return _straightened(quoted)
    return value.replace("\u2212", "-") if _NUMBER.fullmatch(value) else value


def _straightened(match: re.Match[str]) -> str:
    return f"'{match['single']}'" if match["double"] is None else f'"{match["double"]}"'
