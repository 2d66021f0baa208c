"""The configuration that a trainer only prints: a block of YAML below a heading in its output."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

_HEAD_BYTES = 2**20
_ENTRY = re.compile(r"""[\w"'][\w"'.-]*:( |$)|- | +\S""")


def printed_blocks(headings: Mapping[str, str], output: Path, since: float) -> dict[str, str]:
    """The text below each heading, by its key. Nothing if the output was last written before `since`."""
    try:
        if not headings or output.stat().st_mtime < since:
            return {}
        with output.open("rb") as file:
            head = file.read(_HEAD_BYTES).decode(errors="replace")
    except OSError:
        return {}
    whole_lines = head.replace("\r\n", "\n").split("\n")[:-1]
    blocks = {key: _block_below(heading, whole_lines) for key, heading in headings.items()}
    return {key: block for key, block in blocks.items() if block}


def _block_below(heading: str, lines: list[str]) -> str | None:
    """It ends at an empty line, and is None until then. A log message in between, from another stream, is left out."""
    if heading not in lines:
        return None
    below = lines[lines.index(heading) + 1 :]
    if "" not in below:
        return None
    block = below[: below.index("")]
    return "\n".join(filter(_ENTRY.match, block))
