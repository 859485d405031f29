"""survey.csv as the recorder keeps it. Columns that it does not know are carried along."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from firmware_bridge.errors import WavefixError
from firmware_bridge.table import Row, Table, floor_of
from training.recorder.route import Route
from training.survey.survey import find_file, moved_senders, read_walk

SURVEY_FILE = "survey.csv"
_COLUMNS = ("file", "x", "y", "path", "floor", "session", "split", "zone", "receiver", "warning")
_STARTS_A_FORMULA = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Entry:
    """One recording: its row, or one row for each board that heard it."""

    places: tuple[tuple[float, float], ...]  # one, or all of a walk's
    floor: int
    times_s: tuple[float, ...]  # at which a walk passed its places
    rows: tuple[Mapping[str, str], ...]

    def __getitem__(self, column: str) -> str:
        return self.rows[0].get(column, "")

    @property
    def route(self) -> Route:
        """The point, or the two ends of a walk."""
        return Route(floor=self.floor, places=self.places[:1] + self.places[1:][-1:])

    @property
    def replacement_key(self) -> object:
        """A new recording replaces any earlier one that has the same key."""
        return self.floor, self.places, self["session"].casefold(), self["split"].lower() == "test"

    @property
    def moved(self) -> frozenset[str]:
        """The senders that its `moved` cells name."""
        names = ",".join(row.get("moved", "") for row in self.rows)
        return moved_senders(Row("", {"moved": names}))

    def with_cells(self, **cells: str) -> "Entry":
        return replace(self, rows=tuple({**row, **cells} for row in self.rows))

    def at(self, places: Sequence[tuple[float, float]], path: str) -> "Entry":
        """A copy at other places. path: the file that is to hold `path_text`, if this is a walk."""
        (x, y), *further = places
        cells = {"path": path} if further else {"x": repr(x), "y": repr(y)}
        return replace(self, places=tuple(places)).with_cells(**cells)

    def path_text(self) -> str:
        waypoints = zip(self.times_s, self.places, strict=True)
        return _csv_text([("time_s", "x", "y"), *((time_s, *xy) for time_s, xy in waypoints)])


def capture_of(row: Mapping[str, str], folder: Path) -> Path:
    return find_file(Row("", dict(row)), "file", folder)


def read_entries(path: Path) -> list[Entry]:
    table = Table(path, required=["file"], numeric=["x", "y"])
    stated = {floor_of(row) for row in table.rows if row["floor"]} or {0}
    # A table of one floor need not name it on every row.
    unstated = str(min(stated)) if len(stated) == 1 else ""
    entries: dict[object, Entry] = {}
    for row in table.rows:
        entry = _entry(table, Row(row.where, row.cells | {"floor": row["floor"] or unstated}), path.parent)
        key = entry.replacement_key, entry.times_s
        entries[key] = replace(entry, rows=entries[key].rows + entry.rows) if key in entries else entry
    return list(entries.values())


def _entry(table: Table, row: Row, folder: Path) -> Entry:
    floor = floor_of(row)
    cells = {name: row[name] for name in [*table.columns, "floor"] if name}
    if row["path"]:
        walk = read_walk(find_file(row, "path", folder))
        entry = Entry(tuple(map(tuple, walk.xy.tolist())), floor, tuple(walk.time_s.tolist()), (cells,))
    else:
        entry = Entry((), floor, (), (cells,)).at([(table.number(row, "x"), table.number(row, "y"))], "")
    try:
        Route.model_validate({"floor": floor, "places": entry.places[:1] + entry.places[-1:]})
    except ValidationError as error:
        fault = error.errors()[0]
        raise WavefixError(f"{row.where}: {fault['loc'][0]}: {fault['msg']}.") from error
    return entry


def sheet_text(entries: Iterable[Entry]) -> str:
    rows = [row for entry in entries for row in entry.rows]
    columns = dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])
    return _csv_text([columns, *([row.get(name, "") for name in columns] for row in rows)])


def stays_text(name: str) -> bool:
    """Whether a spreadsheet would show this name as text, rather than run it as a formula."""
    return name.isprintable() and not name.lstrip().startswith(_STARTS_A_FORMULA)


def _csv_text(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()
