"""Telling anchors from passers-by, so that a survey stores no passer-by's address.

The two look alike when first heard. A sender is an anchor once `train` could use it. Until then it is a
newcomer: its packets wait under a pseudonym, and later either join their captures or are deleted.
"""

import logging
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import chain
from pathlib import Path
from threading import Lock, Thread

import numpy as np

from edge.wording import counted
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Packets
from training.recorder.buffer import by_sender, capture_bytes, renamed
from training.recorder.folder import SurveyFolder
from training.recorder.journal import write_into
from training.recorder.privacy import WAITING_FOLDER
from training.recorder.quality import NEAR_M, WELL_HEARD_DBM
from training.recorder.route import Route
from training.recorder.sheet import Entry, capture_of
from training.recorder.waiting import (
    Encounter,
    WaitingNote,
    pseudonym,
    read_note,
    stored_packets,
    write_waiting,
)

# These two must not exceed what training/screening/census.py asks of a sender.
FEWEST_PLACES = 3
FEWEST_PACKETS_ON_A_WALK = 30
LONGEST_WAIT_DAYS = 30
_SILENT_PLACES = 3  # nearby and recorded later, before a newcomer is taken to have left
_AROUND_M = 3.0
_ADDRESS = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")

log = logging.getLogger(__name__)


class Newcomers:
    """Captures are named by their path from the folder. One without a waiting file is never changed."""

    def __init__(self, folder: SurveyFolder, known_anchors: Collection[str] = ()) -> None:
        self._folder, self._known_anchors = folder, set(known_anchors)
        self._notes: dict[str, WaitingNote] = {}  # by capture
        for leftover in (folder.path / WAITING_FOLDER).glob(".*.partial"):
            leftover.unlink()
        for path in sorted((folder.path / WAITING_FOLDER).glob("*.npz")):
            try:
                self._notes[f"captures/{path.name}"] = read_note(path)
            except WavefixError as error:
                log.warning("%s", error)
        self._salt = next((note.salt for note in self._notes.values()), secrets.token_hex(16))
        self._addresses: dict[str, str] = {}  # by pseudonym; never written
        self._packets: dict[str, Counter[str]] = {}  # by capture, then by pseudonym
        self._anchors: set[str] = set()  # pseudonyms
        self._recorded: list[str] = []  # this run's captures, in order
        self._session = ""  # of the latest of them
        # A large survey takes a while to read, so that is done while the surveyor walks to the first point.
        self._reading = Lock()
        Thread(target=self._read_captures, args=[folder.entries()], daemon=True).start()

    def _is_anchor(self, sender: str) -> bool:
        """A name that is no address identifies nobody, and is kept like an anchor's."""
        is_known = sender in self._known_anchors or not _ADDRESS.fullmatch(sender)
        return is_known or pseudonym(sender, self._salt) in self._anchors

    def without_their_addresses(self, warning: str) -> str:
        """The warning with newcomers' addresses hidden: a sender that goes missing may have been a passer-by."""
        return _ADDRESS.sub(lambda found: found[0] if self._is_anchor(found[0]) else "a new sender", warning)

    def save(self, capture: str, groups: list[Packets], entry: Entry) -> None:
        """Write a recording's capture and its waiting file. Call `settle` once `entry` is in the table."""
        heard = by_sender(groups)
        with self._reading:
            self._packets[capture] = self._by_pseudonym({name: len(own) for name, own in heard.items()})
        entries = [*self._folder.entries(), entry]
        self._count_places(entries)
        length_s = np.ptp(np.concatenate([own.time_s for own in heard.values()]))
        note = WaitingNote(salt=self._salt, session=entry["session"], encounters={})
        for sender, own in heard.items():
            if not self._is_anchor(sender):
                is_fleeting = bool(np.ptp(own.time_s) < length_s / 2)
                note.encounters[self._pseudonym(sender)] = Encounter(
                    packets=len(own),
                    is_fleeting=is_fleeting,
                    is_faint=bool(np.median(own.rssi_dbm) < WELL_HEARD_DBM),
                    # At a survey's first places, no sender can have been heard at enough of them.
                    is_in_capture=not is_fleeting and len(_places(entries)) < FEWEST_PLACES,
                )
        hidden = {name for name, each in note.encounters.items() if not each.is_in_capture}
        self._write_capture(capture, self._without(groups, hidden), groups[0])
        write_waiting(self._folder.path, Path(capture).name, note, renamed(groups, self._pseudonym))
        if note.encounters:
            self._notes[capture] = note
        self._recorded.append(capture)
        self._session = entry["session"]

    def settle(self, *, is_last: bool = False) -> None:
        """Give new anchors their earlier packets. is_last: the run is ending, so passers-by are forgotten.

        They are kept until then, so that a newcomer has the whole run in which to be heard again.
        """
        if not self._notes:
            return
        entries = self._folder.entries()
        places_of, places = self._count_places(entries), len(_places(entries))
        gone = self._passers_by(entries) if is_last else set()
        # With too few places for any anchor, `train` uses the senders that were heard at all of them.
        provisional = {
            name
            for name, own in places_of.items()
            if places < FEWEST_PLACES and (len(own) == places or not is_last)
        }
        for capture in list(self._notes):
            try:
                self._settle(capture, provisional, gone)
            except (WavefixError, OSError) as error:
                log.warning("%s Its waiting packets are kept, to be tried again.", error)
        if gone:
            log.info("Forgot %s that had left before becoming an anchor.", counted(len(gone), "sender"))

    def report(self) -> None:
        if waiting := {name for note in self._notes.values() for name in note.encounters}:
            log.info(
                "%s heard at under %d places may yet become anchors. When the survey is complete, delete %s.",
                counted(len(waiting), "sender"),
                FEWEST_PLACES,
                self._folder.path / WAITING_FOLDER,
            )

    def _settle(self, capture: str, provisional: set[str], gone: set[str]) -> None:
        """Update one capture and its waiting file. The capture goes first, so a crash loses no packet."""
        folder, before, name = self._folder.path, self._notes[capture], Path(capture).name
        # If the capture was moved away, the anchors' packets wait for its return.
        has_capture = (folder / capture).exists()
        admitted = before.encounters.keys() & self._anchors if has_capture else set()
        encounters = {
            sender: each.model_copy(update={"is_in_capture": each.is_in_capture and sender in provisional})
            for sender, each in before.encounters.items()
            if sender not in admitted and sender not in gone
        }
        if encounters == before.encounters:
            return
        waiting = stored_packets(folder / WAITING_FOLDER / name)
        staying = {sender for sender, each in encounters.items() if each.is_in_capture}
        leaving = {sender for sender, each in before.encounters.items() if each.is_in_capture} - staying
        if (admitted or leaving) and has_capture:
            kept = self._without(stored_packets(folder / capture), admitted | leaving)
            kept += renamed(waiting, {sender: self._addresses[sender] for sender in admitted}.get)
            self._write_capture(capture, kept, waiting[0])
        with self._reading:
            if capture in self._packets:
                self._packets[capture] |= Counter(
                    {each: before.encounters[each].packets for each in admitted}
                )
        self._notes[capture] = note = before.model_copy(update={"encounters": encounters})
        write_waiting(folder, name, note, waiting)
        if not encounters:
            del self._notes[capture]

    def _write_capture(self, capture: str, groups: list[Packets], example: Packets) -> None:
        """Where no anchor is known yet, the capture has no packets, in the layout of `example`."""
        write_into(self._folder.path, capture, capture_bytes(groups or [example[:0]]))

    def _without(self, groups: list[Packets], pseudonyms: set[str]) -> list[Packets]:
        return renamed(groups, lambda sender: None if self._pseudonym(sender) in pseudonyms else sender)

    def _pseudonym(self, sender: str) -> str:
        return pseudonym(sender, self._salt)

    def _by_pseudonym(self, packets_of_sender: Mapping[str, int]) -> Counter[str]:
        self._addresses |= {self._pseudonym(sender): sender for sender in packets_of_sender}
        return Counter({self._pseudonym(sender): count for sender, count in packets_of_sender.items()})

    def _read_captures(self, entries: Sequence[Entry]) -> None:
        for row in (row for entry in entries for row in entry.rows):
            with self._reading:
                if row["file"] not in self._packets:
                    counts: Counter[str] = Counter()
                    with suppress(WavefixError):  # `train` will name the file
                        file = capture_of(row, self._folder.path)
                        for packets in chain.from_iterable(Capture(file, warns=False)):
                            counts.update(packets.sender.tolist())
                    self._packets[row["file"]] = self._by_pseudonym(counts)

    def _count_places(self, entries: Sequence[Entry]) -> dict[str, set[object]]:
        """Where each sender was heard, by pseudonym. This also notes which of them are anchors."""
        self._read_captures(entries)
        places_of: dict[str, set[object]] = defaultdict(set)
        walked_past = set()
        for entry in entries:
            for row in entry.rows:
                note = self._notes.get(row["file"])
                waiting = {name: each.packets for name, each in note.encounters.items()} if note else {}
                for name, packets in (waiting | self._packets[row["file"]]).items():
                    places_of[name].add(_place(entry))
                    if entry.times_s and packets >= FEWEST_PACKETS_ON_A_WALK:
                        walked_past.add(name)
        widely_heard = {name for name, places in places_of.items() if len(places) >= FEWEST_PLACES}
        self._anchors = (widely_heard | walked_past) & self._addresses.keys()
        return places_of

    def _passers_by(self, entries: Sequence[Entry]) -> set[str]:
        """The newcomers that this run's recordings show to have left, or that have waited too long."""
        routes = {entry["file"]: entry.route for entry in entries}
        good = {entry["file"] for entry in entries if not entry["warning"]}
        captures_of: dict[str, list[str]] = defaultdict(list)
        for capture, note in self._notes.items():
            for name in note.encounters.keys() - self._anchors:
                captures_of[name].append(capture)
        gone = set()
        for name, captures in captures_of.items():
            heard = [index for index, each in enumerate(self._recorded) if name in self._packets[each]]
            silent = [each for each in self._recorded if each in good and name not in self._packets[each]]
            later = [routes[each] for each in self._recorded[max(heard, default=-1) + 1 :] if each in good]
            around = [routes[each] for each in silent]
            is_overdue = all(_is_overdue(self._notes[each].session, self._session) for each in captures)
            if is_overdue or all(
                _has_left(self._notes[each].encounters[name], routes.get(each), later, around)
                for each in captures
            ):
                gone.add(name)
        return gone


def _place(entry: Entry) -> object:
    """A key for counting places as `train` does: each walk is a place of its own."""
    return entry.floor, entry.places, entry.times_s


def _places(entries: Iterable[Entry]) -> set[object]:
    return set(map(_place, entries))


def _is_overdue(heard_in: str, now: str) -> bool:
    """Whether a newcomer has waited too long. Sessions are compared, since a board's clock may be wrong."""
    try:
        return (date.fromisoformat(now) - date.fromisoformat(heard_in)).days > LONGEST_WAIT_DAYS
    except ValueError:  # nothing has been recorded in this run
        return False


def _has_left(
    encounter: Encounter, where: Route | None, later: Sequence[Route], silent: Sequence[Route]
) -> bool:
    """Whether a newcomer has left, judged by whether an anchor would have been heard again.

    where: None if the recording is no longer in the table. silent: this run's recordings that did not hear
    the sender. later: those of them that came after it was last heard.
    """
    came_and_went = encounter.is_fleeting and not encounter.is_faint
    if where is None:
        return came_and_went
    if len({route for route in later if where.distance_m(route) <= NEAR_M}) < _SILENT_PLACES:
        return False
    return came_and_went or _is_surrounded(where, silent)


def _is_surrounded(where: Route, others: Sequence[Route]) -> bool:
    """Whether `others` lie on all sides. An anchor gets louder in some direction, so one would have heard it."""
    near = [np.mean(route.places, axis=0) for route in others if 0 < where.distance_m(route) <= _AROUND_M]
    if not near:
        return False
    east, north = (near - np.mean(where.places, axis=0)).T
    bearings = np.sort(np.degrees(np.arctan2(north, east)))
    return bool(np.diff(bearings, append=bearings[0] + 360).max() < 150)
