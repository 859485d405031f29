"""Events on disk until the broker has them, with the presence that they leave behind.

Both change in one transaction, so after a power cut the next start knows which `enter` still lacks its `leave`.
The disk is touched only when a zone changes and when that change is acknowledged.
"""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edge.daemon.settings import Settings
from edge.tracking.presence import Presence
from firmware_bridge.errors import WavefixError

MAX_EVENTS = 50_000  # about 10 MB; beyond, the oldest are dropped and counted
FORMAT_VERSION = 1
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY AUTOINCREMENT, payload TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_SET_FACT = "REPLACE INTO facts VALUES (?, ?)"

log = logging.getLogger(__name__)
Statement = tuple[str, Sequence[object]]


def store_path(settings: Settings) -> Path:
    def short(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    folder = settings.state_dir or os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    if not folder:  # run by hand, perhaps against several brokers, which must not get each other's events
        home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        folder = Path(home, "wavefix", short(settings.broker))
    return Path(folder, f"events-{short(settings.target_topic)}.sqlite")


class EventStore:
    """If the disk fails, as SD cards do, it carries on in memory: positions matter more than history."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.dropped = 0
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = self._open_or_replace()
        except (OSError, sqlite3.Error) as error:
            self._database = self._in_memory(error)
        self._waiting: int = self._database.execute("SELECT count(*) FROM events").fetchone()[0]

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
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise WavefixError(f"{path}: was written by a later wavefix. Upgrade, or move the file away.")
            database.executescript(_SCHEMA)
            database.execute("SELECT max(length(payload)) FROM events")  # damage shows now, not at midnight
        except BaseException:
            database.close()
            raise
        return database

    def _in_memory(self, error: Exception) -> sqlite3.Connection:
        log.error("%s cannot be written (%s), so events will not survive a restart.", self._path, error)
        return self._open(":memory:")

    def __len__(self) -> int:
        return self._waiting

    def fact(self, name: str) -> str | None:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row and row[0]

    def set_fact(self, name: str, value: str | None) -> None:
        if self.fact(name) != value:
            self._write([(_SET_FACT, (name, value))])

    @property
    def presence(self) -> Presence:
        return Presence(bool(self.fact("present")), self.fact("zone"))

    def record(self, payloads: Sequence[str], presence: Presence) -> None:
        excess = max(0, self._waiting + len(payloads) - MAX_EVENTS)
        self._write(
            [
                *(("INSERT INTO events (payload) VALUES (?)", [payload]) for payload in payloads),
                (
                    "DELETE FROM events WHERE number IN (SELECT number FROM events ORDER BY 1 LIMIT ?)",
                    [excess],
                ),
                (_SET_FACT, ("present", "yes" if presence.present else None)),
                (_SET_FACT, ("zone", presence.zone)),
            ]
        )
        self.dropped += excess

    def after(self, number: int, most: int) -> list[tuple[int, str]]:
        """The oldest events with a higher number, and their numbers."""
        query = "SELECT number, payload FROM events WHERE number > ? ORDER BY number LIMIT ?"
        return self._database.execute(query, (number, most)).fetchall()

    def forget_through(self, number: int) -> None:
        self._write([("DELETE FROM events WHERE number <= ?", [number])])

    def _write(self, statements: Sequence[Statement]) -> None:
        try:
            self._transact(statements)
        except sqlite3.Error as error:
            failed, self._database = self._database, self._in_memory(error)
            with suppress(sqlite3.Error):
                failed.backup(self._database)
            failed.close()
            self._transact(statements)

    def _transact(self, statements: Sequence[Statement]) -> None:
        with self._database:
            for statement, values in statements:
                self._database.execute(statement, values)
        self._waiting = self._database.execute("SELECT count(*) FROM events").fetchone()[0]

    def close(self) -> None:
        self._database.close()
