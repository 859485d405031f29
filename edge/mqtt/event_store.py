"""The SQLite file that holds events until the broker has them, and each target's presence after those events.

Both change in one transaction, so after a power cut the next start knows which `enter` still lacks its `leave`.
The disk is written for events and their acknowledgements, never for positions.
"""

import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from edge.settings import Settings
from edge.tracking.presence import Presence
from firmware_bridge.errors import WavefixError

MAX_EVENTS = 50_000  # about 10 MB; beyond, the oldest are dropped and counted
FORMAT_VERSION = 2
_DISK_RETRY_S = 30.0
_EVENTS = "CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, payload TEXT NOT NULL, target TEXT)"
_READ_ALL = "SELECT max(length(payload)) FROM events"
_OTHER_TABLES = [
    "CREATE TABLE present (target TEXT PRIMARY KEY, zone TEXT, floor INTEGER)",
    "CREATE TABLE announced (topic TEXT PRIMARY KEY)",  # to Home Assistant
]
_UPGRADES = {
    0: [_EVENTS, *_OTHER_TABLES],
    # Format 1 served one target, the node itself, and kept its presence as named facts.
    1: [
        *_OTHER_TABLES,
        "ALTER TABLE events ADD target TEXT",
        "UPDATE events SET target = :node",
        "INSERT INTO present SELECT :node, (SELECT value FROM facts WHERE name = 'zone'), NULL"
        " FROM facts WHERE name = 'present' AND value IS NOT NULL",
        "INSERT INTO announced SELECT value FROM facts WHERE name = 'home_assistant' AND value IS NOT NULL",
        "DROP TABLE facts",
    ],
}

log = logging.getLogger(__name__)
Statement = tuple[str, Sequence[object]]


class StoredEvent(NamedTuple):
    number: int
    target: str
    payload: str


def store_path(settings: Settings) -> Path:
    def short(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    folder = settings.state_dir or os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    if not folder:  # run by hand, perhaps against several brokers, which must not get each other's events
        home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        folder = Path(home, "wavefix", short(settings.broker))
    return Path(folder, f"events-{short(settings.topic_of_target(settings.name))}.sqlite")


class EventStore:
    """The queue of events. If the disk fails, as SD cards do, it carries on in memory so that positions go on.

    It goes back to the disk once that works again. Until then, an empty file beside the store marks it as out
    of date, since an empty file can be made even on a full disk.
    """

    def __init__(self, path: Path, node: str) -> None:
        self._path, self._node = path, node
        self._outdated_mark = Path(f"{path}.outdated")
        self._disk_retry_s: float | None = None  # set while the memory holds all that the file does, and more
        self.dropped = self._highest_given = 0
        self.in_doubt: list[str] = []  # targets that were present when the disk failed in an earlier run
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database, self.is_on_disk = self._open_or_replace(), True
        except (OSError, sqlite3.Error) as error:
            self._database = self._in_memory(error)
        self._waiting: int = self._database.execute("SELECT count(*) FROM events").fetchone()[0]
        if self.is_on_disk and self._outdated_mark.exists():
            self._drop_outdated_presences()

    def _drop_outdated_presences(self) -> None:
        """Forget the presences from before a disk failure. A `leave` for such an old zone would be false."""
        self.in_doubt = list(self.present())
        self._write([("DELETE FROM present", [])])
        if self.is_on_disk:
            self._unmark()

    def _unmark(self) -> None:
        with suppress(OSError):
            self._outdated_mark.unlink()

    def _open_or_replace(self) -> sqlite3.Connection:
        try:
            return self._open(self._path)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise WavefixError(f"{self._path}: in use by another wavefix of this name.") from error
            if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise
        aside = self._path.replace(f"{self._path}.damaged")
        log.error("%s is damaged, and was moved to %s.", self._path, aside)
        return self._open(self._path)

    def _open(self, path: Path | str) -> sqlite3.Connection:
        database = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise WavefixError(f"{path}: was written by a later wavefix. Upgrade, or move the file away.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE")
            for statement in [*_UPGRADES.get(version, []), f"PRAGMA user_version = {FORMAT_VERSION}"]:
                database.execute(statement, {"node": self._node})
            database.commit()
            database.execute(_READ_ALL)  # damage shows now, not at midnight
        except BaseException:
            database.close()
            raise
        return database

    def _in_memory(self, error: Exception) -> sqlite3.Connection:
        log.error("%s cannot be written (%s), so events will not survive a restart.", self._path, error)
        self.is_on_disk = False
        with suppress(OSError):
            self._outdated_mark.touch()
        return self._open(":memory:")

    def __len__(self) -> int:
        return self._waiting

    def numbers(self) -> set[int]:
        """The numbers of the waiting events."""
        return {number for (number,) in self._database.execute("SELECT number FROM events")}

    def announced(self) -> list[str]:
        return [topic for (topic,) in self._database.execute("SELECT topic FROM announced")]

    def note_announced(self, topics: Sequence[str]) -> None:
        self._write([("INSERT OR IGNORE INTO announced VALUES (?)", [topic]) for topic in topics])

    def forget_announced(self, topics: Sequence[str]) -> None:
        self._write([("DELETE FROM announced WHERE topic = ?", [topic]) for topic in topics])

    def present(self) -> dict[str, Presence]:
        """The targets that have been found and not yet lost."""
        rows = self._database.execute("SELECT target, zone, floor FROM present")
        return {target: Presence(True, zone, floor) for target, zone, floor in rows}

    def with_waiting_events(self) -> list[str]:
        return [target for (target,) in self._database.execute("SELECT DISTINCT target FROM events")]

    def record(self, events: Sequence[tuple[str, str]], presences: Mapping[str, Presence]) -> None:
        """events: each one's target and payload. presences: those that they changed."""
        excess = max(0, self._waiting + len(events) - MAX_EVENTS)
        self._write(
            [
                *(("INSERT INTO events (target, payload) VALUES (?, ?)", event) for event in events),
                (
                    "DELETE FROM events WHERE number IN (SELECT number FROM events ORDER BY 1 LIMIT ?)",
                    [excess],
                ),
                *(
                    ("REPLACE INTO present VALUES (?, ?, ?)", (target, presence.zone, presence.floor))
                    if presence.present
                    else ("DELETE FROM present WHERE target = ?", [target])
                    for target, presence in presences.items()
                ),
            ]
        )
        self.dropped += excess

    def after(self, number: int, most: int) -> list[StoredEvent]:
        """The oldest events with a higher number."""
        query = "SELECT number, target, payload FROM events WHERE number > ? ORDER BY number LIMIT ?"
        try:
            rows = self._database.execute(query, (number, most)).fetchall()
        except sqlite3.Error as error:
            self._leave_the_disk(error)
            self._transact([])
            rows = self._database.execute(query, (number, most)).fetchall()
        if rows:
            self._highest_given = max(self._highest_given, rows[-1][0])
        return [StoredEvent(*row) for row in rows]

    def forget(self, numbers: Sequence[int]) -> None:
        self._write([("DELETE FROM events WHERE number = ?", [number]) for number in numbers])

    def _write(self, statements: Sequence[Statement]) -> None:
        try:
            self._transact(statements)
        except sqlite3.Error as error:
            self._leave_the_disk(error)
            self._transact(statements)
        if self._disk_retry_s is not None and time.monotonic() >= self._disk_retry_s:
            self._return_to_the_disk()

    def _return_to_the_disk(self) -> None:
        self._disk_retry_s = time.monotonic() + _DISK_RETRY_S
        with suppress(sqlite3.Error, WavefixError), ExitStack() as on_failure:
            disk = on_failure.enter_context(closing(self._open(self._path)))
            self._database.backup(disk)
            on_failure.pop_all()
            self._database.close()
            self._database, self._disk_retry_s, self.is_on_disk = disk, None, True
            self._unmark()
            log.info("%s can be written again.", self._path)

    def _leave_the_disk(self, error: Exception) -> None:
        with closing(self._database) as failed:
            self._database = self._in_memory(error)
            try:
                failed.backup(self._database)
                self._database.execute(_READ_ALL)
                self._disk_retry_s = time.monotonic() + _DISK_RETRY_S
            except sqlite3.Error:
                self._disk_retry_s = None
                self._database.close()
                self._database = self._open(":memory:")
                # Numbers go on from where they were, or new events would pass for sent ones.
                self._transact([("INSERT INTO sqlite_sequence VALUES ('events', ?)", [self._highest_given])])

    def _transact(self, statements: Sequence[Statement]) -> None:
        with self._database:
            for statement, values in statements:
                self._database.execute(statement, values)
        self._waiting = self._database.execute("SELECT count(*) FROM events").fetchone()[0]

    def close(self) -> None:
        if self._disk_retry_s is not None:
            self._return_to_the_disk()
        self._database.close()
