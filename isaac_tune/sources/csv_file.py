"""A CSV file as a source: each column is a tag, and an empty cell is no point."""

from __future__ import annotations

import csv
from collections.abc import Iterator

from isaac_tune.sources.rows import Row, number_in
from isaac_tune.sources.source import WHOLE_FILE
from isaac_tune.sources.text_file import TextFile
from isaac_tune.text import shorten, without_escapes

_DELIMITERS = ",\t;"


class CsvFile(TextFile):
    def _start_over(self) -> None:
        super()._start_over()
        self._columns: list[str] = []
        self._delimiter = ","
        self._has_rows = False
        self._comment = ""

    def _parse(self, lines: list[bytes]) -> tuple[list[Row], int]:
        texts = [without_escapes(line.decode("utf-8-sig", errors="replace")) for line in lines]
        rows = []
        done = 0
        while done < len(texts):
            if texts[done].startswith("#"):
                self._comment = texts[done][1:]
                done += 1
                continue
            delimiter = self._delimiter if self._has_rows else self._delimiter_of(texts[done])
            cells, taken = _record(texts, done, delimiter)
            if not taken:
                break
            done += taken
            if row := self._row(cells, delimiter):
                rows.append(row)
        return rows, done

    def _delimiter_of(self, line: str) -> str:
        """That of the header, unless this line has none of it, and so may be the real header below a title."""
        if self._columns and self._delimiter in line:
            return self._delimiter
        return max(_DELIMITERS, key=line.count)

    def _row(self, cells: list[str], delimiter: str) -> Row | None:
        if not cells:
            return None
        if self._is_header(cells):
            self._columns, self._delimiter = cells, delimiter
            return None
        if not self._columns:
            self._take_header_from_comment(len(cells), delimiter)
        if len(cells) > len(self._columns):
            self._note_misfit(cells, delimiter)
            return None
        self._has_rows = True
        return {name: cell for name, cell in zip(self._columns, cells, strict=False) if name and cell}

    def _is_header(self, cells: list[str]) -> bool:
        """A trainer that appends to its file may write a header again, with other columns."""
        if number_in(cells[0]) is not None:
            return False
        if not self._columns:
            return True
        if any(number_in(cell) is not None for cell in cells):
            return False
        is_below_a_title = not self._has_rows and len(cells) > len(self._columns)
        known_names = set(filter(None, cells)) & set(self._columns)
        return is_below_a_title or bool(known_names)

    def _take_header_from_comment(self, columns: int, delimiter: str) -> None:
        """NumPy's `savetxt` writes it so."""
        names, _ = _record([self._comment], 0, delimiter)
        if len(names) == columns:
            self._columns, self._delimiter = names, delimiter

    def _note_misfit(self, cells: list[str], delimiter: str) -> None:
        name, line = self.path.name, shorten(delimiter.join(cells), 60)
        if not self._columns:
            self.flaws[WHOLE_FILE] = f"{name} has no header. Let its first line name the columns."
        else:
            self.flaws[WHOLE_FILE] = f"Rows of {name} with more cells than its header were left out, such as {line!r}."


def _record(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the record at `start`, and its number of lines. That is 0 while a quoted cell is still open."""
    has_run_out = False

    def remaining() -> Iterator[str]:
        nonlocal has_run_out
        for index in range(start, len(lines)):
            yield lines[index]
        has_run_out = True

    reader = csv.reader(remaining(), delimiter=delimiter, skipinitialspace=True)
    try:
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error:
        return [], 1
    while cells and not cells[-1]:
        cells.pop()
    return cells, 0 if has_run_out else reader.line_num
