"""Wording that messages share, and the cleaning of text that we did not write."""

from __future__ import annotations

import difflib
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:H|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SAYS_LITTLE = re.compile(
    r"(weights?|scale|std|value|func|params|min|max|low|high|range|enabled?|type|name|\d+)(\[.*)?"  # [variant]
)


def without_escapes(text: str) -> str:
    """Drop colour codes and other terminal escape sequences."""
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are shown as escapes. Newlines and tabs stay."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def without_numbers(text: str) -> str:
    """Errors are alike if they differ only in numbers, such as a size, an address or a run's own path."""
    return re.sub(r"0x[0-9a-f]+|[-+]?\d[\d.]*(e[-+]?\d+)?", "#", text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def shorten_front(text: str, width: int) -> str:
    """As `shorten`, but keeps the end: the last part of a key says the most."""
    return text if len(text) <= width else "..." + text[3 - width :]


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def short_names(keys: Iterable[str], among: Iterable[str] = ()) -> dict[str, str]:
    """For each key, its shortest dotted ending that tells it from the other keys, and that says what it belongs to.

    >>> list(short_names(["env.rewards.cart_vel.weight", "agent.algorithm.gamma"]).values())
    ['cart_vel.weight', 'gamma']
    """
    endings = {key: _endings(key) for key in keys}
    uses = Counter(ending for key in {*endings, *among} for ending in _endings(key))
    names = {}
    for key, own in endings.items():
        unique = [ending for ending in own if uses[ending] == 1]
        telling = [ending for ending in unique if not _SAYS_LITTLE.fullmatch(ending.partition(".")[0])]
        names[key] = (telling or unique[-1:] or [key])[0]
    return names


def keys_named(name: str, keys: Iterable[str]) -> list[str]:
    """The key that is `name`, or else all the keys that end in it.

    >>> keys_named("weight", ["rewards.alive.weight", "rewards.energy.weight", "gamma"])
    ['rewards.alive.weight', 'rewards.energy.weight']
    """
    keys = list(keys)
    if name in keys:
        return [name]
    return [key for key in keys if name in _endings(key)]


def _endings(key: str) -> list[str]:
    parts = key.lstrip("-+$").split(".")
    return [".".join(parts[first:]) for first in reversed(range(len(parts)))]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the nearest known word, or nothing if none is near."""
    by_lowercase = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word[:200].lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[nearest[0]]!r}?" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(number: float, noun: str) -> str:
    """As `count`, for what may be a fraction."""
    return f"{number:g} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02d} min"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def indent(lines: Iterable[str]) -> str:
    return "\n".join(f"  | {line}" for line in lines)


def size_text(size: float) -> str:
    """
    >>> size_text(1536), size_text(12 * 2**30)
    ('1.5 KiB', '12 GiB')
    """
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def shell_line(words: Iterable[str]) -> str:
    r"""One line that a shell splits into these very words, and that cannot steer a terminal.

    >>> print(shell_line(["lr=0.1", "dims=[8,8]", "note=a\x1b"]))
    lr=0.1 'dims=[8,8]' $'note=a\x1b'
    """
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(map(_escaped, word))
    return f"$'{escaped}'"


def _escaped(letter: str) -> str:
    if letter.isprintable() and letter not in "\\'":
        return letter
    return "".join(f"\\x{byte:02x}" for byte in _bytes(letter))


def _bytes(letter: str) -> bytes:
    try:
        return os.fsencode(letter)  # as the trainer got it
    except UnicodeError:
        return letter.encode(errors="surrogatepass")
