"""A CSV file as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import read_limited

_MOST_ROWS_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_METRES = re.compile(r"(?<=^[xy])[ _]*(\(m\)|\[m\]|m)$")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_MIGHT_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


@dataclass(frozen=True)
class Row:
    where: str  # file and line, to start a message with
    cells: dict[str, str]  # by lower-case column name
    line: int = 0

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


class Table:
    def __init__(self, path: Path, required: Sequence[str], numeric: Sequence[str]) -> None:
        """The header is the first row that names every `required` column."""
        self._path = path
        text = self._read_text()
        try:
            self._separator, header_line, self.columns = self._find_header(text, required)
            self.rows = self._read_rows(text, header_line)
        except csv.Error as error:
            raise WavefixError(f"{path}: not a readable CSV file: {error}.") from error
        values = [row[column] for row in self.rows for column in numeric]
        # `_marks` are the points and commas that the numbers use; `_decimal_marks` are certainly decimal.
        self._marks = {mark for mark in ".," if any(mark in value for value in values)}
        certain = [value for value in values if not _MIGHT_BE_THOUSANDS.fullmatch(value)]
        self._decimal_marks = {mark for mark in self._marks if any(mark in value for value in certain)}

    def _read_text(self) -> str:
        content = read_limited(self._path, "a survey's table")
        readings = from_bytes(content, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"])
        # Nearly any bytes are valid Windows-1252, and a few Chinese words look more plausible in it.
        text = min(readings, key=lambda each: each.encoding == "cp1252", default=None)
        if text is None or "\0" in str(text):
            raise WavefixError(f"{self._path}: not a text file. Save the table as CSV.")
        return str(text)

    def _find_header(self, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
        for line, content in enumerate(islice(io.StringIO(text, newline=""), _MOST_ROWS_ABOVE_HEADER), 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
                columns = [_METRES.sub("", cell.strip().lower()) for cell in cells]
                if len(columns) > 1 and set(required) <= set(columns):
                    if twice := [name for name in columns if name and columns.count(name) > 1]:
                        raise WavefixError(f"{self._path}, line {line}: two columns are named {twice[0]!r}.")
                    return separator, line, columns
        raise WavefixError(f"{self._path}: has no header row naming the column(s) {', '.join(required)}.")

    def _read_rows(self, text: str, header_line: int) -> list[Row]:
        lines = islice(io.StringIO(text, newline=""), header_line, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        rows = []
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            line = header_line + reader.line_num
            where = f"{self._path}, line {line}"
            if (
                not any(cells)
                or cells[0].startswith("# ")
                or [cell.lower() for cell in cells] == self.columns
            ):
                continue
            if any(cells[len(self.columns) :]):
                raise WavefixError(
                    f"{where}: has more cells than the header. If its numbers have decimal commas, "
                    "separate the cells with semicolons."
                )
            rows.append(Row(where, dict(zip(self.columns, cells, strict=False)), line))
        return rows

    def number(self, row: Row, column: str) -> float:
        text = row[column].translate(_MINUS_SIGNS)
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            found = f"{row[column]!r}, which is not a number" if text else "empty"
            raise WavefixError(f"{row.where}: {column} is {found}. Write it like 1.25.")
        if _MIGHT_BE_THOUSANDS.fullmatch(text):
            mark = text[-4]
            unproven = mark not in self._decimal_marks
            if unproven and (len(self._marks) > 1 or mark == self._separator):
                raise WavefixError(
                    f"{row.where}: {column} is {text!r}, which could be {value} or {text.replace(mark, '')}. "
                    "Use one decimal mark throughout, and no thousands separator."
                )
        return value


def floor_of(row: Row) -> int:
    if not (whole := re.fullmatch(r"([+-]?\d{1,3})([.,]0*)?", row["floor"].replace("\N{MINUS SIGN}", "-"))):
        found = repr(row["floor"]) if row["floor"] else "empty"
        raise WavefixError(
            f"{row.where}: floor is {found}. Write a whole number on every row, such as 0 or -1."
        )
    return int(whole[1])


def is_test_row(row: Row) -> bool:
    if row["split"].lower() not in ("train", "test", ""):
        raise WavefixError(f"{row.where}: split is {row['split']!r}. Write train or test.")
    return row["split"].lower() == "test"
