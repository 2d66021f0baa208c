"""Text as people really save it: in any usual encoding, and with any line ends."""

from __future__ import annotations

import re
from json import detect_encoding
from pathlib import Path

from isaac_tune.errors import ConfigError

MAX_BYTES = 256 * 1024


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit  # here, as it would take a fifth of the time of `status`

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
