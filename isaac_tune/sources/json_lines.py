"""A JSON Lines file as a source: each line is an object, whose nested keys are joined by dots."""

from __future__ import annotations

import json

from isaac_tune.sources.rows import Row, flattened
from isaac_tune.sources.source import WHOLE_FILE
from isaac_tune.sources.text_file import TextFile
from isaac_tune.text import shorten, without_escapes


class JsonLinesFile(TextFile):
    def _parse(self, lines: list[bytes]) -> tuple[list[Row], int]:
        rows = []
        for line in filter(bytes.strip, lines):
            text = without_escapes(line.decode("utf-8-sig", errors="replace")).strip()
            row = _row(text)
            if row is not None:
                rows.append(row)
            elif WHOLE_FILE not in self.flaws:
                self.flaws[WHOLE_FILE] = (
                    f"Lines of {self.path.name} that are no JSON object were left out, such as {shorten(text, 60)!r}. "
                    "Write one object to a line."
                )
        return rows, len(lines)

    def _parse_unended(self, line: bytes) -> list[Row]:
        """An object shows by itself whether it is whole."""
        return self._parse([line])[0]


def _row(text: str) -> Row | None:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return dict(flattened(content)) if isinstance(content, dict) else None
