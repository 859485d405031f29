"""A survey's folder, open for changes. Each change is on disk, whole, before it is reported."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from threading import RLock

from edge.model.manifest import Point
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import file_stamp
from training.recorder.journal import finish_changes, keep_original, write_into
from training.recorder.privacy import OWNER_ONLY_FILE, OWNER_ONLY_FOLDER, WAITING_FOLDER, close_to_others
from training.recorder.route import note_recording, recording_under_way
from training.recorder.sheet import SURVEY_FILE, Entry, read_entries, sheet_text

log = logging.getLogger(__name__)


class SurveyFolder:
    """Captures are never deleted: removing a recording removes only its rows."""

    def __init__(self, path: Path) -> None:
        self.path, self.table_file = path, path / SURVEY_FILE
        self.lock = RLock()  # for this process's threads
        self.revision = 0  # counts changes
        self._entries: list[Entry] = []
        self._stamp: tuple[int, ...] = ()
        self._is_as_written = False  # whether the table is known to be as this class writes it
        self._history: list[tuple[list[Entry], list[Entry]]] = []  # what each change added and removed
        self._numbers = count(1)
        self._claim = self._claim_folder()
        try:
            finish_changes(path)
            self.entries()
        except WavefixError:
            self.close()
            raise
        self.interrupted = recording_under_way(path)
        note_recording(path, None)

    def _claim_folder(self) -> sqlite3.Connection:
        """Lock out other surveys. SQLite's lock is portable, and is released even if the process is killed."""
        if self.path.is_file():
            raise WavefixError(
                f"{self.path}: is a file. Name the folder that holds, or will hold, {SURVEY_FILE}."
            )
        try:
            self.path.mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
            (self.path / ".lock").touch(OWNER_ONLY_FILE)
            close_to_others(self.path)
        except OSError as error:
            raise WavefixError(f"{self.path}: cannot be written: {error.strerror}.") from error
        claim = sqlite3.connect(self.path / ".lock", timeout=0)
        try:
            claim.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            claim.close()
            raise WavefixError(
                f"{self.path}: another `wavefix survey` is using it. Stop that first."
            ) from error
        return claim

    def close(self) -> None:
        self._claim.close()

    def entries(self) -> list[Entry]:
        """The table is read again if it has changed, so it may be edited during a survey."""
        with self.lock:
            if (stamp := file_stamp(self.table_file)) != self._stamp:
                before, self._entries = self._entries, read_entries(self.table_file) if stamp else []
                self._stamp, self._history, self._is_as_written = stamp, [], False
                self._offer_back(before)
                self.revision += 1
            return self._entries

    def _offer_back(self, before: Sequence[Entry]) -> None:
        """Let `undo` restore rows that an edit dropped, as a spreadsheet does that was opened before them."""
        listed = {row["file"] for entry in self._entries for row in entry.rows}
        if gone := [entry for entry in before if listed.isdisjoint(row["file"] for row in entry.rows)]:
            self._history.append(([], gone))
            log.warning(
                "An edit took %d recording(s) out of %s. Undo puts them back.", len(gone), SURVEY_FILE
            )

    def new_name(self) -> str:
        """An unused name for a recording's files: captures/NAME.npz, captures/NAME-1.npz, paths/NAME.csv."""
        names: Iterator[str] = (f"{number:05}" for number in self._numbers)
        patterns = ("captures/{}.npz", "captures/{}-1.npz", "paths/{}.csv", WAITING_FOLDER + "/{}.npz")
        with self.lock:
            return next(
                name
                for name in names
                if not any((self.path / each.format(name)).exists() for each in patterns)
            )

    def add(self, entry: Entry) -> bool:
        """Returns whether it replaced an earlier recording."""
        with self.lock:
            earlier = [other for other in self.entries() if other.replacement_key == entry.replacement_key]
            # Without this mark, `train` would use what was heard of a sender before it was moved.
            if moved := {row["moved"] for other in earlier for row in other.rows if row.get("moved")}:
                entry = entry.with_cells(moved=", ".join(sorted(moved)))
            self._change([entry], earlier)
            self._history.append(([entry], earlier))
            return bool(earlier)

    def remove(self, entries: Sequence[Entry]) -> None:
        with self.lock:
            self._change([], entries)
            self._history.append(([], list(entries)))

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def undo(self) -> str:
        """Take back the latest recording or removal, and say what was done."""
        with self.lock:
            self.entries()
            if not self._history:
                raise WavefixError("There is nothing to undo.")
            added, removed = self._history[-1]
            self._change(removed, added)
            self._history.pop()
        if len(removed) > 1:
            return f"Restored {len(removed)} recordings."
        if removed:
            return f"Restored {'the earlier recording at ' if added else ''}{removed[0].route}."
        return f"Removed {added[0].route}."

    def _change(self, add: Sequence[Entry], remove: Sequence[Entry]) -> None:
        removed = set(map(id, remove))
        entries = [*(entry for entry in self.entries() if id(entry) not in removed), *add]
        self._keep_original()
        write_into(self.path, SURVEY_FILE, sheet_text(entries).encode())
        self._entries, self._stamp, self._is_as_written = entries, file_stamp(self.table_file), True
        self.revision += 1

    def _keep_original(self) -> None:
        if not self._is_as_written:
            keep_original(self.table_file, sheet_text(self._entries).encode())

    def texts_after_moving(self, floor: int, move: Callable[[Point], Point]) -> dict[str, str]:
        """The files that change, with their new content, if all of a floor's recordings move."""
        texts: dict[str, str] = {}
        entries = []
        for entry in self.entries():
            if entry.floor == floor:
                path = f"paths/{self.new_name()}.csv" if entry.times_s else ""
                entry = entry.at([move(place) for place in entry.places], path)
                texts |= {path: entry.path_text()} if path else {}
            entries.append(entry)
        self._keep_original()
        return texts | {SURVEY_FILE: sheet_text(entries)} if entries else {}
