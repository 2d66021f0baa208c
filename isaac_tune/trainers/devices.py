"""The CUDA devices that a command names."""

from __future__ import annotations

import re
from collections.abc import Sequence

_DEVICE = re.compile(r"(?P<before>(?:[^=]+=)?['\"]?)cuda(?::(?P<index>\d+))?(?P<after>['\"]?)")


def named_devices(argv: Sequence[str]) -> list[int]:
    return [int(match["index"] or 0) for match in map(_DEVICE.fullmatch, argv) if match]


def with_devices(argv: Sequence[str], indices: Sequence[int]) -> list[str]:
    """`cuda` and `cuda:0` become the first of these devices, `cuda:1` the second, and so on."""
    words = []
    for word in argv:
        match = _DEVICE.fullmatch(word)
        if match and int(match["index"] or 0) < len(indices):
            word = f"{match['before']}cuda:{indices[int(match['index'] or 0)]}{match['after']}"
        words.append(word)
    return words
