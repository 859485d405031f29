"""The level log: a CSV file with a row for each reading, of time_s, rssi_dbm, and sender or receiver."""

import math
from array import array
from collections import Counter
from datetime import UTC, datetime

import numpy as np

from firmware_bridge.errors import WavefixError
from firmware_bridge.level_readings import (
    BLANKS,
    IMPOSSIBLE_LEVEL,
    UNREADABLE_LEVEL,
    LevelReadings,
    is_possible_level,
    level_in,
    refuse_long_name,
    refuse_too_large,
)
from firmware_bridge.packets import sender_spelling
from firmware_bridge.table import CsvFile, DecimalMarks, Header, Row, number_in

FORMAT = "level-log"
INCOMPLETE_ROW = "row without a time, name or level"
_NAME_COLUMNS = ("sender", "receiver")
_LATEST_EPOCH_S = 1e11  # the year 5138. Larger times count milliseconds or less since 1970


def find_log_header(file: CsvFile) -> Header | None:
    """None if the file is no level log."""
    header = file.find_header(lambda columns, _: "rssi_dbm" in columns)
    if header and ("time_s" not in header.columns or not set(_NAME_COLUMNS) & set(header.columns)):
        raise WavefixError(
            f"{file.where(header.line)}: a level log needs the columns time_s, rssi_dbm, and either sender "
            "or receiver. Name them so in the header."
        )
    return header


def read_level_log(file: CsvFile, header: Header) -> LevelReadings:
    """The rows may be in any order. A reading takes 16 bytes, and about twice that while they are sorted."""
    name_column = name_column_of(file, header)
    time_at, name_at, level_at = map(header.columns.index, ("time_s", name_column, "rssi_dbm"))
    times = _TimeColumn(file, header.separator)
    time_s, sender, rssi_dbm = array("d"), array("i"), array("f")
    index_of_name: dict[str, int] = {}  # as written
    skipped: Counter[str] = Counter()
    for line, cells in file.records(header):
        time, name, level = cells[time_at].strip(), cells[name_at].strip(), level_in(cells[level_at])
        if level is None:
            skipped[UNREADABLE_LEVEL] += 1
        elif not name or time.lower() in BLANKS or math.isnan(level):
            skipped[INCOMPLETE_ROW] += 1
        elif not is_possible_level(level):
            skipped[IMPOSSIBLE_LEVEL] += 1
        else:
            time_s.append(times.seconds(time, line))
            sender.append(index_of_name.setdefault(name, len(index_of_name)))
            rssi_dbm.append(level)
            refuse_long_name(where := file.where(line), name)
            refuse_too_large(where, len(time_s), len(index_of_name))
    times.refuse_doubtful_marks()
    senders, spelled = np.unique([sender_spelling(name) for name in index_of_name], return_inverse=True)
    columns = np.asarray(time_s), spelled.astype(np.int32)[np.asarray(sender)], np.asarray(rssi_dbm)
    order = np.lexsort(columns[::-1])  # by name too, so that the order of the rows changes nothing
    for column in columns:
        column[:] = column[order]
    return LevelReadings(senders.tolist(), *columns, rows=len(order) + skipped.total(), skipped=skipped)


def name_column_of(file: CsvFile, header: Header) -> str:
    """Whether a log names each reading by its sender, or by the receiver that heard the one tag."""
    present = [column for column in _NAME_COLUMNS if column in header.columns]
    if len(present) == 1:
        return present[0]
    names: dict[str, set[str]] = {column: set() for column in present}
    for line, cells in file.records(header):
        for column, seen in names.items():
            if len(seen) < 2 and (name := cells[header.columns.index(column)].strip()):
                seen.add(sender_spelling(name))
        if all(len(seen) > 1 for seen in names.values()):
            raise WavefixError(
                f"{file.where(line)}: the log has several senders and several receivers. Keep the rows of "
                "one tag, or those of one receiver that moves."
            )
    return max(present, key=lambda column: len(names[column]))


class _TimeColumn:
    """Reads times that are all numbers or all ISO dates. A date becomes seconds since 1970."""

    def __init__(self, file: CsvFile, separator: str) -> None:
        self._file, self._marks = file, DecimalMarks(separator)
        self._doubtful: dict[str, Row] = {}  # for each mark, the first row where it might separate thousands
        self._has_dates: bool | None = None
        self._latest = "", math.nan  # the readings of a scan repeat one time

    def seconds(self, text: str, line: int) -> float:
        if text != self._latest[0]:
            self._latest = text, self._read(text, line)
        return self._latest[1]

    def refuse_doubtful_marks(self) -> None:
        for row in self._doubtful.values():
            self._marks.number(row, "time_s")

    def _read(self, text: str, line: int) -> float:
        number = number_in(text)
        if self._has_dates is None:
            self._has_dates = number is None
        if self._has_dates != (number is None):
            raise self._unreadable(text, line, "unlike the times above it")
        if number is None:
            try:
                date = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
            except ValueError as error:
                raise self._unreadable(text, line, "which is not a time") from error
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        if (mark := self._marks.note(text)) and mark not in self._doubtful:
            self._doubtful[mark] = Row(self._file.where(line), {"time_s": text})
        for per_second in (1, 1e3, 1e6, 1e9):
            if abs(number / per_second) < _LATEST_EPOCH_S:
                return number / per_second
        raise self._unreadable(text, line, "which is too large")

    def _unreadable(self, text: str, line: int, fault: str) -> WavefixError:
        return WavefixError(
            f"{self._file.where(line)}: time_s is {text[:40]!r}, {fault}. Write every time in seconds, "
            "like 12.5, or every one as an ISO date, like 2026-03-14T09:26:53.5Z."
        )
