"""The fingerprint table: a CSV file with a row for each scan, and a column of levels for each sender."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.level_readings import (
    IMPOSSIBLE_LEVEL,
    UNREADABLE_LEVEL,
    WEAKEST_LEVEL_DBM,
    LevelReadings,
    is_possible_level,
    level_in,
    refuse_long_name,
    refuse_too_large,
)
from firmware_bridge.packets import sender_spelling
from firmware_bridge.table import CsvFile, DecimalMarks, Header, Row, floor_of, is_test_row

FORMAT = "fingerprint-table"
MAX_CELLS = 250_000_000  # scans times senders, where they are wanted as one array: 1 GB
_LABELS = ("x", "y", "floor", "split", "session", "zone")
_UJI_POSITION = {"longitude": "x", "latitude": "y"}  # UJIIndoorLoc's are in metres, despite their names
_OTHER_TABLES = {"file", "rssi_dbm", "rssi"}  # the columns of a survey or a log
# Columns that are no senders, whatever they hold. Others are told from senders by their values.
_NOT_A_SENDER = re.compile(
    r"|(building|space|user|phone|device|scan|point)?[ _]?id|relativeposition|index|unnamed: \d+"
    r"|time(stamp|_s)?|date(time)?|notes?|comments?|label|room|building"
    r"|z|z[ _]*[(\[]?m[)\]]?|height|altitude|lat(itude)?|lon(gitude)?|lng|heading|azimuth|yaw|pitch|roll|noise"
    r"|(pos|position|coord|acc|accel|gyro?|mag)[ _]?[xyz]"
)
_USUAL_NOT_HEARD = frozenset({"", "100", "100.0"})  # nearly every cell, so these are passed over unparsed
_STRONGEST_USUAL_DBM = -10.0
_MOST_COLUMNS_NAMED = 8


@dataclass(frozen=True, eq=False)
class FingerprintTable:
    """A whole table as arrays. Each of `xy` to `zone` is None if the table lacks it, or leaves it all empty."""

    path: Path
    senders: list[str]  # in the order of the columns, with those that were never heard
    rssi_dbm: NDArray[np.float32]  # [scan, sender], NaN where not heard. A scan may have heard nothing
    line: NDArray[np.int64]  # [scan], in the file
    xy: NDArray[np.float64] | None  # [scan, 2], metres
    floor: NDArray[np.int64] | None  # [scan]
    is_test: NDArray[np.bool_] | None  # [scan], from the column `split`
    session: list[str] | None  # [scan], as written
    zone: list[str] | None  # [scan], as written
    skipped: Counter[str]  # cells, by reason
    notes: Sequence[str]  # sentences for the user: which columns were not taken for senders

    def capture(self, scans: Sequence[int] | NDArray[np.intp]) -> LevelReadings:
        """Some of the scans, to be played like a capture. The `time_s` of each is its index in the table."""
        scans = np.unique(np.asarray(scans, np.intp))
        levels = self.rssi_dbm[scans]
        scan, sender = np.nonzero(~np.isnan(levels))
        columns = scans[scan].astype(np.float64), sender.astype(np.int32), levels[scan, sender]
        return LevelReadings(self.senders, *columns, rows=len(scans), separate_scans=True)


def is_fingerprint_table(path: Path) -> bool:
    """Only the first rows are parsed. A survey that lists files is none."""
    return find_fingerprint_header(CsvFile(path)) is not None


def read_fingerprint_table(path: Path) -> FingerprintTable:
    file = CsvFile(path)
    if not (header := find_fingerprint_header(file)):
        raise WavefixError(
            f"{path}: not a fingerprint table, which has a header row, and a column of levels in dBm for each "
            "sender. See docs/levels.md."
        )
    rows: list[Row] = []
    scans = read_scans(file, header, rows)
    if len(rows) * len(scans.senders) > MAX_CELLS:
        raise WavefixError(f"{path}: has over {MAX_CELLS:,} cells. Make a table for each part of the site.")
    rssi_dbm = np.full((len(rows), len(scans.senders)), np.nan, np.float32)
    rssi_dbm[scans.time_s.astype(np.intp), scans.sender] = scans.rssi_dbm
    filled = {label for label in _LABELS if any(row[label] for row in rows)}
    return FingerprintTable(
        path,
        list(scans.senders),
        rssi_dbm,
        np.array([row.line for row in rows], np.int64),
        _positions(rows, header, path) if filled & {"x", "y"} else None,
        np.array([floor_of(row) for row in rows]) if "floor" in filled else None,
        np.array([is_test_row(row) for row in rows]) if "split" in filled else None,
        [row["session"] for row in rows] if "session" in filled else None,
        [row["zone"] for row in rows] if "zone" in filled else None,
        scans.skipped,
        scans.notes,
    )


def _positions(rows: list[Row], header: Header, path: Path) -> NDArray[np.float64]:
    marks = DecimalMarks(header.separator, (row[axis] for row in rows for axis in "xy"))
    xy = np.array([[marks.number(row, axis) for axis in "xy"] for row in rows])
    # No site is under a metre across, and hardly any is a degree across.
    if "x" not in header.columns and (np.abs(xy) <= 180).all() and np.ptp(xy, axis=0).max() < 1:
        raise WavefixError(f"{path}: longitude and latitude are in degrees. Give x and y in metres.")
    return xy


def find_fingerprint_header(file: CsvFile) -> Header | None:
    """None if the file is no fingerprint table."""
    header = file.find_header(lambda columns, below: _is_other_table(columns) or _heads_scans(columns, below))
    return header if header and not _is_other_table(header.columns) else None


def _is_other_table(columns: list[str]) -> bool:
    return not _OTHER_TABLES.isdisjoint(columns) and (
        "file" not in columns or bool({"x", "path"} & set(columns))
    )


def _heads_scans(columns: list[str], below: list[list[str]]) -> bool:
    """Whether this row holds names, and the rows below it hold levels under most of them."""
    if any(is_possible_level(level_in(name)) for name in columns):
        return False
    # A title has fewer cells than the header below it. The first is not counted, as an index may have no name.
    named = sum(map(bool, columns[1:]))
    if not named or 2 * sum(sum(map(bool, cells[1:])) > named for cells in below) > len(below):
        return False
    if below and sum(map(bool, next(filter(any, below), [])[1:])) > named + 1:
        return False
    with_levels = with_others = 0
    for index in _possible_senders(columns):
        levels = [level_in(cells[index]) for cells in below if index < len(cells)]
        usual = sum(
            level is not None and WEAKEST_LEVEL_DBM < level <= _STRONGEST_USUAL_DBM for level in levels
        )
        unusual = sum(level is None or (level > _STRONGEST_USUAL_DBM and level != 0) for level in levels)
        with_levels += usual > unusual
        with_others += usual < unusual
    return with_levels > 0 and (2 * with_levels >= with_others or {"x", "y"} <= set(columns))


def _possible_senders(columns: list[str]) -> list[int]:
    return [
        index
        for index, name in enumerate(columns)
        if name not in _LABELS and not _NOT_A_SENDER.fullmatch(name)
    ]


def read_scans(file: CsvFile, header: Header, rows: list[Row] | None = None) -> LevelReadings:
    """The levels that were heard. The `time_s` of each is the index of its scan, from 0.

    rows: if given, each scan's position and other labels are added to it.
    """
    candidates = _possible_senders(header.columns)
    names = [sender_spelling(header.names[index]) for index in candidates]
    file.refuse_repeats(names, header.line)
    refuse_long_name(file.where(header.line), max(names, key=len))
    label_at = _label_columns(header.columns)
    counts, column, values = array("i"), array("i"), array("f")  # of the cells that say more than "not heard"
    for line, cells in file.records(header):
        before = len(values)
        for position in [at for at, index in enumerate(candidates) if cells[index] not in _USUAL_NOT_HEARD]:
            level = level_in(cells[candidates[position]])
            if level is None or not math.isnan(level):
                column.append(position)
                values.append(math.nan if level is None else level)
        counts.append(len(values) - before)
        refuse_too_large(where := file.where(line), max(len(values), len(counts)), len(names))
        if rows is not None:
            rows.append(Row(where, {label: cells[index].strip() for label, index in label_at.items()}, line))
    return _readings(names, np.asarray(counts), np.asarray(column), np.asarray(values))


def _label_columns(columns: list[str]) -> dict[str, int]:
    if "x" not in columns:
        columns = [_UJI_POSITION.get(name, name) for name in columns]
    return {name: index for index, name in enumerate(columns) if name in _LABELS}


def _readings(
    names: list[str], counts: NDArray[np.int32], column: NDArray[np.int32], values: NDArray[np.float32]
) -> LevelReadings:
    """counts: [scan], of its cells. column: [cell], an index into `names`. values: [cell], NaN for text."""
    is_sender = _holds_levels(len(names), len(counts), column, values)
    of_sender, is_text = is_sender[column], np.isnan(values)
    kept = of_sender & (values > WEAKEST_LEVEL_DBM) & (values < 0)
    faults = {UNREADABLE_LEVEL: of_sender & is_text, IMPOSSIBLE_LEVEL: of_sender & ~is_text & ~kept}
    others = [repr(name) for name, wanted in zip(names, is_sender, strict=True) if not wanted]
    shown = ", ".join(others[:_MOST_COLUMNS_NAMED]) + (" and others" if others[_MOST_COLUMNS_NAMED:] else "")
    return LevelReadings(
        [name for name, wanted in zip(names, is_sender, strict=True) if wanted],
        np.repeat(np.arange(len(counts), dtype=np.float64), counts)[kept],
        (np.cumsum(is_sender, dtype=np.int32) - 1)[column[kept]],
        values[kept],
        rows=len(counts),
        separate_scans=True,
        skipped=+Counter({reason: int(cells.sum()) for reason, cells in faults.items()}),
        notes=[f"Not taken for senders, since they do not hold levels in dBm: {shown}."] if others else [],
    )


def _holds_levels(
    columns: int, scans: int, column: NDArray[np.int32], values: NDArray[np.float32]
) -> NDArray[np.bool_]:
    """[column]: false for one of words, and for one such as a counter, whose numbers are mostly no levels."""

    def count(cells: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(column[cells], minlength=columns)

    usual = count((values > WEAKEST_LEVEL_DBM) & (values <= _STRONGEST_USUAL_DBM))
    words, too_high = count(np.isnan(values)), count(values > _STRONGEST_USUAL_DBM)
    # Some loggers write 0 for "not heard", so zeros count only against a column without any level.
    too_high -= np.where(usual > 0, count(values == 0), 0)
    return np.asarray((words <= usual) & (2 * too_high <= scans))
