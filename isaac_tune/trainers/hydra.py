"""Values as Hydra overrides that mean the same under both of Isaac Lab's dialects.

2.x hands overrides to Hydra. 3.0 reads plain `key=value` as a Python literal, and hands only `+key=` and `++key=` to
Hydra. So a value is written plainly where the two grammars agree, and under `++` where they do not.
"""

from __future__ import annotations

import math
import re
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.model import plain_value
from isaac_tune.text import shorten

_BARE_TEXT = re.compile(r"[A-Za-z_/][A-Za-z0-9_./:-]*")
_RESERVED_WORDS = {"true", "false", "null", "none", "inf", "nan"}
_DICT_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_./*+-]*")
_PATTERN_KEY = re.compile(r"(?![-+.\d_eE]*\d$)[-\w./*+?|$%@\\()\[\]:=, ]+", re.ASCII)  # but for numbers
_KEY = re.compile(r"(\+\+?|~)?[A-Za-z0-9_$][A-Za-z0-9_$./@-]*")
_LIST_INDEX = re.compile(r"\.\d+(\.|$)")
NAME_LISTS = ("presets", "physics", "renderer")  # Isaac Lab 3.0 splits these at commas and reads no quotes


def verbatim(text: str) -> dict[str, str]:
    """A value that is already in Hydra's syntax, such as an interpolation."""
    return {"verbatim": text}


def is_verbatim(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["verbatim"]


def format_override(key: str, value: Any, reads_python_dicts: bool = False) -> str:
    """One command-line argument.

    >>> format_override("agent.hidden_dims", (64, 64))
    'agent.hidden_dims=[64,64]'
    >>> format_override("agent.convs", [{"filters": 8}])
    '++agent.convs=[{filters:8}]'
    >>> format_override("env.stiffness", {".*_knee": 100.0}, reads_python_dicts=True)
    "env.stiffness={'.*_knee': 100.0}"
    """
    if not _KEY.fullmatch(key):
        hint = "Flags belong in runner_args." if key.startswith("-") else "Write it like agent.algorithm.gamma."
        raise ConfigError(f"{key!r} is not a Hydra key. {hint}")
    value = plain_value(value)
    if key.startswith("~") and value is None:
        return key
    has_prefix = key[0] in "+~"
    has_list_index = bool(_LIST_INDEX.search(key))
    is_plain_key = not has_prefix and not has_list_index
    if is_verbatim(value) and "\0" not in str(value["verbatim"]):
        text = str(value["verbatim"])
        needs_hydra = "${" in text
    elif reads_python_dicts and is_plain_key and _has_patterns(value):
        text = repr(value)  # it replaces the task's dict. Merged, its patterns could match a joint twice
        needs_hydra = False
    elif names := _name_list(key, value):
        text = names
        needs_hydra = False
    else:
        text = value if _is_bare_text(value) else _hydra_text(value)
        needs_hydra = not _reads_the_same(value, nested=False) or has_list_index
    if needs_hydra and not has_prefix:
        return f"++{key}={text}"
    return f"{key}={text}"


def _has_patterns(value: Any) -> bool:
    return isinstance(value, dict) and any(not _DICT_KEY.fullmatch(key) for key in value)


def _name_list(key: str, value: Any) -> str | None:
    if key not in NAME_LISTS:
        return None
    if isinstance(value, list):
        names = ",".join(map(str, value))
    elif isinstance(value, str) and "," in value:
        names = re.sub(r"\s*,\s*", ",", value)
    else:
        return None
    return names if re.fullmatch(r"\w+(,\w+)*", names) else None


def _is_bare_text(value: Any) -> bool:
    return isinstance(value, str) and bool(_BARE_TEXT.fullmatch(value)) and _first_word(value) not in _RESERVED_WORDS


def _first_word(text: str) -> str:
    return re.split(r"[./:-]", text, maxsplit=1)[0].lower()


def _reads_the_same(value: Any, nested: bool) -> bool:
    if isinstance(value, list):
        return all(_reads_the_same(item, nested=True) for item in value)
    if isinstance(value, dict):
        return not value
    if isinstance(value, str):
        return value.isprintable() and not _needs_escapes(value)
    if isinstance(value, float):
        return not math.isnan(value)
    return value is not None or not nested


def _needs_escapes(text: str) -> bool:
    has_both_quotes = "'" in text and '"' in text
    return has_both_quotes or "\\" in text or "${" in text


def _hydra_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_hydra_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dict_key(key)}:{_hydra_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    if isinstance(value, float):
        return repr(float(value))  # a subclass may print its type
    return "null" if value is None else repr(value)


def _dict_key(key: str) -> str:
    if not _PATTERN_KEY.fullmatch(key) or key.lower() in _RESERVED_WORDS:
        raise ConfigError(
            f"Hydra cannot take {key!r} as a key inside a dict. Rewrite it without ^, quotes and braces; "
            'or give the dict as your trainer reads it, in {verbatim: "..."}.'
        )
    return re.sub(r"[\\()\[\]:=, ]", r"\\\g<0>", key)


def _quoted(text: str) -> str:
    if "\0" in text or text == "???" or re.search("[\ud800-\udfff]", text):
        raise ConfigError(f"Hydra cannot take the text {shorten(text, 40)!r} as a value. Change it.")
    quote = "'"
    if "'" in text and '"' not in text:
        quote = '"'
    # Backslashes count only before an interpolation (to OmegaConf) and before a quote (to Hydra).
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    text = re.sub(rf"(\\*)({quote}|\Z)", lambda match: 2 * match[1] + (match[2] and "\\" + quote), text)
    return quote + text + quote
