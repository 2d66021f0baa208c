"""YAML as people really save and type it, read within fixed limits and with the line of every entry."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from isaac_tune.errors import ConfigError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000

KeyPath = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("null", "~", ""), None),
    **dict.fromkeys((".inf", "+.inf"), float("inf")),
    "-.inf": float("-inf"),
    ".nan": float("nan"),
}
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


@dataclass(frozen=True)
class YamlFile:
    path: Path
    content: Any
    lines: dict[KeyPath, int]

    def locate(self, error: ConfigError) -> ConfigError:
        """The error, with this file and the line of the nearest entry that it points to."""
        paths = (error.where[:length] for length in range(len(error.where), 0, -1))
        line = next((self.lines[path] for path in paths if path in self.lines), 1)
        return ConfigError(f"{self.path}:{line}: {error}", error.where)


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


def read_yaml(path: Path, text: str | None = None) -> YamlFile:
    """`text` stands in for the file's own, for a caller that has mended it."""
    text = _CODE_FENCE.sub("", read_text(path) if text is None else text)
    tab_width = min(map(len, re.findall(r"^( +)[^\s#]", text, re.MULTILINE)), default=2)
    text = "\n".join(_plain_line(line, tab_width) for line in text.split("\n"))
    builder = _Builder(path)
    try:
        _check_depth(text, path)
        nodes = [node for node in yaml.compose_all(text, _Composer) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: this is not text. Save the file as plain UTF-8.") from None
    if len(nodes) > 1:
        raise builder.error(nodes[1], "a second YAML document starts here. Remove the --- above it, or split the file.")
    return YamlFile(path, builder.build(nodes[0], ()) if nodes else None, builder.lines)


def _plain_line(line: str, tab_width: int) -> str:
    indentation = re.match(r"[ \t]*", line).group()  # type: ignore[union-attr]
    parts = _QUOTED_OR_COMMENT.split(line[len(indentation) :])
    parts[::2] = map(_plain_characters, parts[::2])
    return indentation.expandtabs(tab_width) + "".join(parts)


def _plain_characters(text: str) -> str:
    text = _LONG_DASH_FLAG.sub("--", text.translate(_LOOKALIKES))
    return _CURLY_QUOTED.sub(lambda match: f"'{match[2]}'" if match[1] is None else f'"{match[1]}"', text)


def _check_depth(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, _Composer):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise ConfigError(f"{path}:{line}: entries nest deeper than the limit of {MAX_DEPTH} levels.")


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    problem, context = error.problem or "", error.context or ""
    is_unclosed = any(word in context for word in ("flow", "quoted", "simple key"))
    mark = (error.context_mark if is_unclosed else None) or error.problem_mark
    number = min(mark.line if mark else 0, text.count("\n"))
    if "flow" in context:
        fix = "Close every [ and {, put commas between items, and quote text that holds brackets."
    elif "quoted" in context:
        fix = "Close the quote; inside double quotes, write a backslash twice."
    elif "alias" in problem or "alias" in context or "cannot start any token" in problem:
        fix = "Put the value in quotes."
    else:
        fix = "Write each entry as `key: value`, indent entries of one level alike, and quote text that holds ': '."
    line = text.split("\n")[number].strip()[:120]
    return ConfigError(f"{path}:{number + 1}: this is not valid YAML ({problem}): {line}\n{fix}")


class _Composer(yaml.BaseLoader):
    """Leaves scalars untyped, but marked as plain, so that `_Builder` types them."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return "plain" if kind is yaml.ScalarNode and implicit[0] else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


class _Builder:
    """Unlike YAML 1.1, it reads `1e-4` as a number, and leaves `1:30`, `007` and dates as text."""

    def __init__(self, path: Path) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._path = path
        self._built = 0

    def error(self, node: yaml.Node, message: str) -> ConfigError:
        return ConfigError(f"{self._path}:{node.start_mark.line + 1}: {message}")

    def build(self, node: yaml.Node, where: KeyPath) -> Any:
        self._built += 1
        if self._built > MAX_VALUES or len(where) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values and {MAX_DEPTH} levels"
            raise self.error(node, f"with its aliases expanded, the file is past the limits of {limits}. Shorten it.")
        self.lines.setdefault(where, node.start_mark.line + 1)
        kind = node.tag.rpartition(":")[2]
        if kind not in ("plain", "str", "int", "float", "bool", "null", "seq", "map", "python/tuple"):
            raise self.error(node, f"the YAML tag {kind!r} is not supported. Remove it, or put the value in quotes.")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*where, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, where)
        value = node.value if kind == "str" else _typed(node.value)
        return float(value) if kind == "float" and isinstance(value, int) else value

    def _mapping(self, node: yaml.MappingNode, where: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self.error(key_node, "a key must be plain text. If this is a value, put it in quotes.")
            key = key_node.value.strip()
            if key == "<<":
                sources = self.build(value_node, (*where, key))
                for source in reversed(sources if isinstance(sources, list) else [sources]):
                    if not isinstance(source, dict):
                        raise self.error(key_node, "<< merges mappings only. Point it at one.")
                    merged |= source
            elif key in own:
                raise self.error(key_node, f"{key!r} is already set on line {self.lines[(*where, key)]}. Keep one.")
            else:
                self.lines[(*where, key)] = key_node.start_mark.line + 1
                own[key] = self.build(value_node, (*where, key))
        return merged | own


def _typed(text: str) -> Any:
    if text == "None":
        return None
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
