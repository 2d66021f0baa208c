"""YAML files: read within fixed limits and with the line of every entry, and written so that they read back alike."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.typed_text import plain_yaml, read_text

MAX_DEPTH = 20
_MAX_VALUES = 50_000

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


def read_yaml(path: Path, text: str | None = None) -> YamlFile:
    """`text` stands in for the file's own, for a caller that has mended it."""
    text = plain_yaml(read_text(path) if text is None else text)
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


def yaml_block(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=10_000, allow_unicode=True)


def yaml_line(value: Any) -> str:
    """
    >>> yaml_line({"choice": [1, "a,b"]})
    "{choice: [1, 'a,b']}"
    """
    text = yaml.dump([value], Dumper=_Dumper, sort_keys=False, width=10**9, allow_unicode=True, default_flow_style=True)
    return text.strip()[1:-1]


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
    mark = error.problem_mark
    if is_unclosed and error.context_mark:
        mark = error.context_mark
    number = min(mark.line if mark else 0, text.count("\n"))
    if "flow" in context:
        fix = "Close every [ and {, put commas between items, and quote text that holds brackets."
    elif "quoted" in context:
        fix = "Close the quote; inside double quotes, write a backslash twice."
    elif "alias" in problem or "alias" in context or "cannot start any token" in problem:
        fix = "Put the value in quotes."
    else:
        fix = "Write each entry as `key: value`, indent entries of one level alike, and quote text that holds ': '."
    line = re.sub(r"://.*", "://...", text.split("\n")[number].strip())[:120]  # a URL may be a secret
    return ConfigError(f"{path}:{number + 1}: this is not valid YAML ({problem}): {line}\n{fix}")


class _Composer(yaml.BaseLoader):
    """Leaves scalars untyped, but marked as plain, so that `_Builder` types them."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            return "plain"
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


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
        if self._built > _MAX_VALUES or len(where) > MAX_DEPTH:
            limits = f"{_MAX_VALUES:,} values and {MAX_DEPTH} levels"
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
        if kind == "float" and isinstance(value, int):
            return float(value)
        return value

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


class _Dumper(yaml.SafeDumper):
    """Quotes the texts `1e-4` and `None`, which a sweep file would read as a number and as null."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"None$"), ["N"])
