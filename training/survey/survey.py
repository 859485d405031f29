"""The survey: which capture was recorded where."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from edge.arrays import Floats, Indices
from edge.inputs import open_capture
from edge.names import topic_level
from edge.separation.waveform import Waveform
from edge.wording import printable
from firmware_bridge.errors import WavefixError
from firmware_bridge.fingerprint_table import FingerprintTable, is_fingerprint_table, read_fingerprint_table
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import sender_spelling
from firmware_bridge.table import Row, Table, floor_of, is_test_row
from training.survey.boards import BoardFile, join_boards
from training.survey.derived_capture import without_senders
from training.survey.recency import oldest_first

MAX_FLOORS = 64
_HELD_OUT_ONE_IN = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Walk:
    time_s: Floats  # [waypoint], ascending, on the capture's clock
    xy: Floats  # [waypoint, 2], metres


@dataclass(frozen=True)
class Recording:
    file: Path
    place: tuple[float, float] | Walk
    is_test: bool = False
    session: str = ""
    zone: str = ""
    floor: int = 0
    # The boards that heard a tag, if several did. `file` and `place` are then those of the first board.
    boards: tuple[BoardFile, ...] = ()
    warning: str = ""  # why `survey` judged it poor
    moved: frozenset[str] = frozenset()  # senders or boards that were moved just before it was recorded
    outdated: frozenset[str] = frozenset()  # those that were moved later, whose packets no longer count
    table: FingerprintTable | None = None  # if `file` is a fingerprint table, which is also the survey
    scans: tuple[int, ...] = ()  # its rows in that table
    lines: tuple[int, ...] = field(default=(), compare=False)  # of its rows in the table

    @property
    def files(self) -> list[Path]:
        return [each.file for each in self.boards] or [self.file]

    def open(self, waveform: Waveform | None) -> Playable:
        if self.table:
            return self.table.capture(self.scans)
        capture = join_boards(self.boards) if self.boards else open_capture(self.file, waveform)
        return without_senders(capture, self.outdated) if self.outdated else capture

    def truth(self, time_s: Floats) -> tuple[Indices, Floats]:
        """Which of these times on the capture's clock have a known position, and those positions [time, 2]."""
        place = self.place
        if not isinstance(place, Walk):
            return np.arange(len(time_s)), np.tile(place, (len(time_s), 1))
        known = np.flatnonzero((time_s >= place.time_s[0]) & (time_s <= place.time_s[-1]))
        return known, np.column_stack([np.interp(time_s[known], place.time_s, axis) for axis in place.xy.T])

    def check_clock(self, time_s: Floats) -> None:
        """Refuse a path that covers none of its capture's times."""
        if isinstance(self.place, Walk) and not len(self.truth(time_s)[0]):
            raise WavefixError(
                f"{self.file}: its clock runs from {time_s.min():.1f} to {time_s.max():.1f} s, but its path from "
                f"{self.place.time_s[0]:.1f} to {self.place.time_s[-1]:.1f} s. A path's time_s is on the "
                "capture's clock."
            )


@dataclass(frozen=True)
class Survey:
    path: Path
    recordings: list[Recording]
    has_split: bool = True  # if not, its test points were held out automatically

    @property
    def has_boards(self) -> bool:
        return any(recording.boards for recording in self.recordings)

    @property
    def is_table_of_scans(self) -> bool:
        return any(recording.table for recording in self.recordings)

    @property
    def floors(self) -> list[int]:
        return sorted({recording.floor for recording in self.recordings})

    @property
    def train(self) -> list[Recording]:
        """Like `test`, without the recordings that are flagged as poor."""
        return [each for each in self.recordings if not each.is_test and not each.warning]

    @property
    def test(self) -> list[Recording]:
        return [each for each in self.recordings if each.is_test and not each.warning]

    def where(self, recording: Recording) -> str:
        """The table, lines and file of a recording, to start a message with."""
        lines = ", ".join(map(str, recording.lines))
        file = "" if recording.table else f" ({recording.file.name})"
        return f"{self.path}, line{'s' * (len(recording.lines) > 1)} {lines}{file}"

    def without(self, recordings: Iterable[Recording]) -> "Survey":
        gone = set(recordings)
        return replace(self, recordings=[each for each in self.recordings if each not in gone])

    def name_flagged(self, *, is_test: bool) -> None:
        """Say which rows of this split are left out as poor. Refuses a split that has no others."""
        flagged = [each for each in self.recordings if each.warning and each.is_test == is_test]
        for each in flagged:
            log.warning(
                "%s: left out, as it is flagged as poor: %s", self.where(each), printable(each.warning)
            )
        remedy = "Record those places again. To use a row as it is, empty its cell in the column `warning`."
        if flagged and not (self.test if is_test else self.train):
            split = "test" if is_test else "train"
            raise WavefixError(f"{self.path}: every {split} row is flagged as poor. {remedy}")
        if flagged:
            log.warning("%s", remedy)


def read_survey(path: Path) -> Survey:
    if is_fingerprint_table(path):
        return _survey_of_scans(read_fingerprint_table(path))
    table = Table(path, required=["file"], numeric=["x", "y"])
    if "path" not in table.columns and not {"x", "y"} <= set(table.columns):
        raise WavefixError(f"{path}: needs columns x and y, in metres; it has {', '.join(table.columns)}.")
    if not table.rows:
        raise WavefixError(f"{path}: lists no captures.")
    has_boards = len({row["receiver"].casefold() for row in table.rows}) > 1
    floors = {floor_of(row) for row in table.rows if row["floor"]} or {0}
    _refuse_too_many(floors, path)
    zones: dict[str, str] = {}  # "Lab" and "lab" are one zone, under the name that came first; so are boards
    boards: dict[str, str] = {}
    by_file: dict[Path, tuple[Row, Recording]] = {}
    for row in table.rows:
        recording = Recording(
            find_file(row, "file", path.parent),
            _place(table, row, path.parent),
            is_test_row(row),
            row["session"].casefold(),
            zones.setdefault(row["zone"].casefold(), row["zone"]),
            0 if floors == {0} else floor_of(row),
            warning=row["warning"],
            moved=moved_senders(row),
            lines=(row.line,),
        )
        if has_boards:
            board = boards.setdefault(row["receiver"].casefold(), row["receiver"])
            recording = replace(recording, boards=(_board_file(row, board, recording),))
        first_row, first = by_file.setdefault(recording.file.resolve(), (row, recording))
        if first != recording and first_row.cells != row.cells:
            raise WavefixError(f"{row.where}: {row['file']} is already listed otherwise ({first_row.where}).")
    recordings = [recording for _, recording in by_file.values()]
    recordings = _recorded_together(recordings, path) if has_boards else recordings
    recordings = _with_outdated_senders(recordings)
    has_split = any(row["split"] for row in table.rows)
    return Survey(path, recordings if has_split else _with_points_held_out(recordings), has_split)


def _refuse_too_many(floors: set[int], path: Path) -> None:
    if len(floors) > MAX_FLOORS:
        raise WavefixError(
            f"{path}: has over {MAX_FLOORS} floors. Make a model for each part of the building."
        )


def _survey_of_scans(table: FingerprintTable) -> Survey:
    """Each test scan is a recording of its own. The train scans of one point and session make one together."""
    if table.xy is None:
        raise WavefixError(
            f"{table.path}: has scans, but not where they were made. A survey needs columns x and y, in metres. "
            "To find where these scans were made, give the table to `wavefix locate`."
        )
    for note in [*table.notes, *(f"Skipped {count:,} x {why}." for why, count in table.skipped.items())]:
        log.warning("%s: %s", table.path, note)
    zones: dict[str, str] = {}  # as in `read_survey`
    rows = [
        Recording(
            table.path,
            (x_m, y_m),
            is_test=table.is_test is not None and bool(table.is_test[scan]),
            session=table.session[scan].casefold() if table.session else "",
            zone=zones.setdefault(table.zone[scan].casefold(), table.zone[scan]) if table.zone else "",
            floor=0 if table.floor is None else int(table.floor[scan]),
            table=table,
            scans=(scan,),
            lines=(int(table.line[scan]),),
        )
        for scan, (x_m, y_m) in enumerate(table.xy.tolist())
    ]
    _refuse_too_many({row.floor for row in rows}, table.path)
    together: dict[object, list[Recording]] = defaultdict(list)
    for row in _with_points_held_out(rows) if table.is_test is None else rows:
        together[row.scans if row.is_test else (row.place, row.floor, row.session, row.zone)].append(row)
    recordings = [replace(own[0], scans=tuple(row.scans[0] for row in own)) for own in together.values()]
    return Survey(table.path, recordings, has_split=table.is_test is not None)


def moved_senders(row: Row) -> frozenset[str]:
    names = (name.strip() for name in re.split("[,;]", row["moved"]))
    return frozenset(sender_spelling(name).lower() for name in names if name)


def _with_outdated_senders(recordings: list[Recording]) -> list[Recording]:
    """Mark in each recording the senders that were moved later, since their packets there are out of date.

    A name may be repeated on the rows of one session, as when a column is filled down. The first counts.
    """
    order = oldest_first([each.session for each in recordings]).tolist()
    moves: dict[str, tuple[str, int]] = {}  # the session and the position in `order` of each one's last move
    for position, recording in enumerate(recordings[index] for index in order):
        for name in recording.moved:
            if name not in moves or moves[name][0] != recording.session:
                moves[name] = recording.session, position
    marked = list(recordings)
    for position, index in enumerate(order):
        if outdated := frozenset(name for name, (_, since) in moves.items() if position < since):
            marked[index] = replace(marked[index], outdated=outdated)
    return marked


def _board_file(row: Row, board: str, recording: Recording) -> BoardFile:
    try:
        topic_level(board)
    except ValueError as error:
        raise WavefixError(f"{row.where}: receiver is the board's --name, so it {error}.") from error
    place = recording.place
    path_s = (float(place.time_s[0]), float(place.time_s[-1])) if isinstance(place, Walk) else None
    return BoardFile(board, recording.file, sender_spelling(row["tag"]), path_s)


def _recorded_together(rows: list[Recording], path: Path) -> list[Recording]:
    """Join the boards' rows of one place. If a board has several rows there, they are matched up in order."""
    joined: dict[object, Recording] = {}
    repeats: Counter[object] = Counter()
    splits: dict[object, set[tuple[str, bool]]] = defaultdict(set)
    for row in rows:
        place = row.place.xy.tobytes() if isinstance(row.place, Walk) else row.place
        stay = (place, row.floor, row.session, row.is_test)
        splits[stay[:3]].add((row.boards[0].board, row.is_test))
        repeats[stay, row.boards[0].board] += 1
        key = (stay, repeats[stay, row.boards[0].board])
        joined[key] = _joined(joined[key], row) if key in joined else row
    for rows_there in splits.values():
        train, test = (
            {board for board, is_test in rows_there if is_test == wanted} for wanted in (False, True)
        )
        if train and test and not train & test:
            raise WavefixError(
                f"{path}: at one place, {min(test)} is a test row and {min(train)} is not. Give the rows that "
                "were recorded together the same split."
            )
    return list(joined.values())


def _joined(first: Recording, other: Recording) -> Recording:
    return replace(
        first,
        boards=first.boards + other.boards,
        zone=first.zone or other.zone,
        warning=first.warning or other.warning,
        moved=first.moved | other.moved,
        lines=first.lines + other.lines,
    )


def _place(table: Table, row: Row, folder: Path) -> tuple[float, float] | Walk:
    if not row["path"]:
        return table.number(row, "x"), table.number(row, "y")
    if row["x"] or row["y"]:
        raise WavefixError(f"{row.where}: has both a path and x, y. Give one or the other.")
    return read_walk(find_file(row, "path", folder))


def read_walk(path: Path) -> Walk:
    columns = ("time_s", "x", "y")
    table = Table(path, required=columns, numeric=columns)
    values = np.array([[table.number(row, column) for column in columns] for row in table.rows])
    if len(values) < 2:
        raise WavefixError(f"{path}: a path needs at least two waypoints.")
    if (backwards := np.flatnonzero(np.diff(values[:, 0]) < 0)).size:
        raise WavefixError(f"{table.rows[backwards[0] + 1].where}: time_s is earlier than on the row before.")
    return Walk(values[:, 0], values[:, 1:])


def find_file(row: Row, column: str, folder: Path) -> Path:
    """The file that a cell names, even with Windows' backslashes, letter case, or that machine's own folders."""
    if not row[column]:
        raise WavefixError(f"{row.where}: {column} is empty.")
    if (folder / row[column]).is_file():
        return folder / row[column]
    windows = PureWindowsPath(row[column])
    for skipped in range(1, len(windows.parts)) if windows.drive else [0]:
        found = folder
        for part in windows.parts[skipped:]:
            names = found.iterdir() if found.is_dir() and not (found / part).exists() else []
            alike = [name for name in names if name.name.casefold() == part.casefold()]
            found = alike[0] if len(alike) == 1 else found / part
        if found.is_file():
            return found
    raise WavefixError(f"{row.where}: no such file: {folder / row[column]}. Paths are relative to the CSV.")


def _with_points_held_out(recordings: list[Recording]) -> list[Recording]:
    """A fifth of the points, chosen by their coordinates so that `train` and `evaluate` agree."""
    points = {recording.place for recording in recordings if not isinstance(recording.place, Walk)}
    shuffled = sorted(points, key=lambda xy: hashlib.sha256(repr(xy).encode()).digest())
    held_out = set(shuffled[: len(points) // _HELD_OUT_ONE_IN])
    # A zone would vanish from the model with its last point.
    trained = {
        (each.zone, each.floor) for each in recordings if each.place not in held_out and not each.warning
    }
    held_out -= {each.place for each in recordings if each.zone and (each.zone, each.floor) not in trained}
    return [replace(recording, is_test=recording.place in held_out) for recording in recordings]
