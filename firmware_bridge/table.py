"""A CSV file as people and spreadsheets save it: `CsvFile` reads it row by row, and `Table` holds a small one."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import open_decompressed, read_limited, reading

_MOST_ROWS_ABOVE_HEADER = 50
_MOST_FIRST_ROWS, _MOST_FIRST_CHARACTERS = 100, 2**20  # of those that are looked at to find the header
_LONGEST_LINE = 2**20  # characters
_SAMPLE_BYTES = 2**18
_SEPARATORS = ",;\t|"
_METRES = re.compile(r"(?<=^[xy])[ _]*(\(m\)|\[m\]|m)$")
_UNIT = re.compile(r"(?<=^time|^rssi)[ _]*[(\[]?(s|dbm)[)\]]?$")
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


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]  # as they are written
    columns: list[
        str
    ]  # in lower case, and with units spelled one way: "X (m)" is x, and "Time [s]" is time_s


# Whether a row is the header, given its columns and the cells of the first rows below it.
IsHeader = Callable[[list[str], list[list[str]]], bool]


class CsvFile:
    """A CSV file, gzipped or not, in UTF-8, UTF-16 or Windows-1252. It is never held in memory."""

    def __init__(self, path: Path, on_cut_short: Callable[[], None] | None = None) -> None:
        """on_cut_short: if given, a gzip file that is cut short calls it, and gives its whole lines."""
        self.path, self._on_cut_short = path, on_cut_short
        self.encoding = self._find_encoding()  # None if the file is not text

    def find_header(self, is_header: IsHeader) -> Header | None:
        """The first row that passes this test, with any of the usual separators."""
        lines = self._first_lines() if self.encoding else []
        try:
            rows_by_separator = {
                separator: [_cells(line, separator) for line in lines] for separator in _SEPARATORS
            }
        except csv.Error:
            return None
        for index in range(min(len(lines), _MOST_ROWS_ABOVE_HEADER)):
            for separator, rows in rows_by_separator.items():
                columns = [_UNIT.sub(r"_\1", _METRES.sub("", name.lower())) for name in rows[index]]
                if len(columns) > 1 and is_header(columns, rows[index + 1 :]):
                    self.refuse_repeats(columns, index + 1)
                    return Header(index + 1, separator, rows[index], columns)
        return None

    def refuse_repeats(self, columns: Iterable[str], line: int) -> None:
        if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
            raise WavefixError(f"{self.where(line)}: two columns are named {twice[0]!r}.")

    def records(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row: one cell for each column, which may end in spaces.

        Empty rows, comments and repeats of the header are left out.
        """
        lines, width = islice(self._lines(), header.line, None), len(header.columns)
        has_ended = False

        def lines_then_note_end() -> Iterator[str]:
            nonlocal has_ended
            yield from lines
            has_ended = True

        reader = csv.reader(lines_then_note_end(), delimiter=header.separator, skipinitialspace=True)
        line, names = header.line, [name.lower() for name in header.names]
        try:
            for cells in reader:
                if has_ended:  # only an open quote makes the reader look past the last line
                    raise csv.Error("a quotation mark is never closed")
                line = header.line + reader.line_num
                if not any(map(str.strip, cells)) or cells[0].startswith("# ") or _repeats(cells, names):
                    continue
                if len(cells) > width and any(map(str.strip, cells[width:])):
                    raise WavefixError(
                        f"{self.where(line)}: has more cells than the header. If its numbers have decimal "
                        "commas, separate the cells with semicolons."
                    )
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
        except csv.Error as error:
            raise WavefixError(f"{self.where(line + 1)}: not a readable CSV file: {error}.") from error

    def where(self, line: int) -> str:
        return f"{self.path}, line {line}"

    def _find_encoding(self) -> str | None:
        """Judged by the first part of the file that is not plain ASCII."""
        with reading(self.path), open_decompressed(self.path, self._on_cut_short and (lambda: None)) as file:
            is_later = False
            while (sample := file.read(_SAMPLE_BYTES)) and sample.isascii() and b"\0" not in sample:
                is_later = True
            if not sample:
                return "utf_8"
            if b"\0" not in sample:  # UTF-8 must not be cut within a character
                sample += file.readline(_SAMPLE_BYTES)
        from charset_normalizer import from_bytes  # here, since a board should not wait for it at every start

        readings = from_bytes(sample, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"])
        # Nearly any bytes are valid Windows-1252, and a few Chinese words look more plausible in it.
        text = min(readings, key=lambda each: each.encoding == "cp1252", default=None)
        return text.encoding if text and (is_later or "\0" not in str(text).partition("\n")[0]) else None

    def _first_lines(self) -> list[str]:
        with reading(self.path), self._open(lambda: None) as text:
            return list(
                islice(
                    io.StringIO(text.read(_MOST_FIRST_CHARACTERS).partition("\0")[0], newline=""),
                    _MOST_FIRST_ROWS,
                )
            )

    def _lines(self) -> Iterator[str]:
        cuts: list[None] = []
        with reading(self.path), self._open(lambda: cuts.append(None)) as text:
            while line := text.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise csv.Error(f"a line has over {_LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise csv.Error("the line holds zero bytes, as a power cut leaves them. Delete it")
                if not cuts or line.endswith(("\n", "\r")):
                    yield line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")  # where files were joined
        if cuts and self._on_cut_short:
            self._on_cut_short()

    def _open(self, on_cut_short: Callable[[], None]) -> io.TextIOWrapper:
        file = open_decompressed(self.path, self._on_cut_short and on_cut_short)
        encoding = "utf_8_sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(file, encoding, errors="replace", newline="")


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _repeats(cells: list[str], names: list[str]) -> bool:
    return cells[0].strip().lower() == names[0] and [cell.strip().lower() for cell in cells] == names


def number_in(text: str) -> float | None:
    """The number in a cell, with a decimal point or comma; None if it holds anything else."""
    text = text.translate(_MINUS_SIGNS)
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
        return value
    return None


class DecimalMarks:
    """The points and commas in a file's numbers, which say whether 1,250 is a decimal or over a thousand."""

    def __init__(self, separator: str, cells: Iterable[str] = ()) -> None:
        self._separator = separator
        self._used: set[str] = set()
        self._certainly_decimal: set[str] = set()
        for text in cells:
            self.note(text)

    def note(self, text: str) -> str | None:
        """Learn from a cell. Returns its mark, if that might separate thousands."""
        if _MIGHT_BE_THOUSANDS.fullmatch(text.translate(_MINUS_SIGNS)):
            self._used.add(text[-4])
            return text[-4]
        for mark in ".,":
            if mark in text:
                self._used.add(mark)
                self._certainly_decimal.add(mark)
        return None

    def number(self, row: Row, column: str) -> float:
        """The number in a cell. All of the file's numbers must have been noted first."""
        text = row[column]
        if (value := number_in(text)) is None:
            found = f"{text!r}, which is not a number" if text else "empty"
            raise WavefixError(f"{row.where}: {column} is {found}. Write it like 1.25.")
        mark = self.note(text)
        if mark and mark not in self._certainly_decimal and (len(self._used) > 1 or mark == self._separator):
            raise WavefixError(
                f"{row.where}: {column} is {text!r}, which could be {value} or {text.replace(mark, '')}. "
                "Use one decimal mark throughout, and no thousands separator."
            )
        return value


class Table:
    """All the rows of a small CSV file, such as a survey's."""

    def __init__(self, path: Path, required: Sequence[str], numeric: Sequence[str]) -> None:
        """The header is the first row that names every `required` column."""
        read_limited(path, "a survey's table")  # refuses a file whose rows would fill the memory
        file = CsvFile(path)
        if not file.encoding:
            raise WavefixError(f"{path}: not a text file. Save the table as CSV.")
        if not (header := file.find_header(lambda columns, _: set(required) <= set(columns))):
            raise WavefixError(f"{path}: has no header row naming the column(s) {', '.join(required)}.")
        self.columns = header.columns
        self.rows = [
            Row(file.where(line), dict(zip(self.columns, map(str.strip, cells), strict=True)), line)
            for line, cells in file.records(header)
        ]
        self._marks = DecimalMarks(header.separator, (row[column] for row in self.rows for column in numeric))

    def number(self, row: Row, column: str) -> float:
        return self._marks.number(row, column)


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
