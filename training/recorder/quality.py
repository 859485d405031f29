"""The quality check of a recording, made at once so that the surveyor can redo a poor one."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.features.windows import INDEPENDENT_PACKETS
from edge.wording import some
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import file_stamp
from firmware_bridge.packets import sender_spelling
from firmware_bridge.screening import FAULT_MEANINGS, FROZEN
from training.recorder.buffer import PacketKinds, SenderPackets, by_sender
from training.recorder.level_quality import FEWEST_READINGS, STRONG_DBM, is_levels, level_warnings
from training.recorder.route import Route
from training.recorder.sheet import Entry, capture_of
from training.survey.recency import oldest_first

ENOUGH_PACKETS = INDEPENDENT_PACKETS
FEWEST_PACKETS = 5  # of a sender that is expected
_NEIGHBOURS, NEAR_M = 3, 6.0
WELL_HEARD_DBM = -80.0  # a weaker sender may fairly fade out within a few steps
_MOST_BATCHES_READ = 40
_MOVED_DB = 6.0
_LONGEST_SILENCE_S, _SILENCE_IN_USUAL_GAPS = 1.0, 20
_FASTEST_M_PER_S, _FEWEST_PACKETS_PER_M = 2.0, 2.0
_MOST_NAMES = 3


def expected_senders(
    route: Route, entries: Sequence[Entry], folder: Path, boards: bool
) -> dict[str, PacketKinds]:
    """The senders that were heard well in each of the nearest recordings, with their kinds of packet."""
    near = [entry for entry in entries if entry.floor == route.floor and not entry["warning"]]
    near = heapq.nsmallest(_NEIGHBOURS, near, key=lambda entry: route.distance_m(entry.route))
    moved, heard = _moved_since(entries), []
    for entry in (entry for entry in near if route.distance_m(entry.route) <= NEAR_M):
        with suppress(WavefixError):  # `train` will name the file; it is no reason to stop recording
            senders = {
                row.get("receiver", "") if boards else sender: kinds
                for row in entry.rows
                for sender, kinds in _well_heard(capture_of(row, folder)).items()
            }
            gone = moved[entry["file"]]
            heard.append(
                {name: senders[name] for name in senders if sender_spelling(name).lower() not in gone}
            )
    common = set.intersection(*map(set, heard)) if heard else set()
    return {sender: frozenset().union(*(each[sender] for each in heard)) for sender in sorted(common)}


def _moved_since(entries: Sequence[Entry]) -> dict[str, frozenset[str]]:
    """For each recording, by file: the senders that the `moved` column names on its rows or on later ones."""
    order: Sequence[int] = range(len(entries))
    with suppress(WavefixError):  # `train` will complain of ambiguous dates; the table's order serves here
        order = oldest_first([entry["session"].casefold() for entry in entries]).tolist()
    moved, since = frozenset[str](), {}
    for entry in (entries[index] for index in reversed(order)):
        since[entry["file"]] = moved = moved | entry.moved
    return since


def _well_heard(file: Path) -> dict[str, PacketKinds]:
    return _read_well_heard(file, file_stamp(file))


@lru_cache(maxsize=256)
def _read_well_heard(file: Path, _stamp: tuple[int, ...]) -> dict[str, PacketKinds]:
    """The stamp is part of the cache's key, since a capture gains packets when a sender becomes an anchor."""
    heard = by_sender(chain.from_iterable(islice(Capture(file, warns=False), _MOST_BATCHES_READ)))
    fewest, weakest_dbm = (
        (FEWEST_READINGS, STRONG_DBM) if is_levels(heard) else (FEWEST_PACKETS, WELL_HEARD_DBM)
    )
    return {
        sender: own.kinds
        for sender, own in heard.items()
        if len(own) >= fewest and not np.median(own.rssi_dbm) < weakest_dbm
    }


def warnings(
    route: Route,
    seconds: float,
    heard: Mapping[str, SenderPackets],
    expected: Mapping[str, PacketKinds],
    boards: bool = False,
) -> list[str]:
    """Each fault of a recording, with its remedy. `heard` must not be empty."""
    if is_levels(heard):
        return [*level_warnings(route, seconds, heard, expected, boards), *_of_pace(route, seconds)]
    own_kind = _of_a_walk(route, seconds, heard) if route.is_walk else _of_a_point(heard)
    return [*_of_senders(heard, expected, route.is_walk), *_of_silence(seconds, heard), *own_kind]


def frozen_warnings(frozen: Mapping[str, int], sound: Mapping[str, int]) -> Iterator[str]:
    """frozen, sound: each sender's count of packets that were left out as frozen, and that were recorded.

    This needs a check of its own: a sender that is frozen from the first point on never becomes expected.
    """
    if names := sorted(name for name, count in frozen.items() if count > sound.get(name, 0) / 2):
        yield f"Frozen CSI from {some(names, _MOST_NAMES)}: {FAULT_MEANINGS[FROZEN]}. Restart the receiver."


def _of_senders(
    heard: Mapping[str, SenderPackets], expected: Mapping[str, PacketKinds], is_walk: bool
) -> Iterator[str]:
    fewest = 1 if is_walk else FEWEST_PACKETS  # a leg may be short
    if missing := [sender for sender in expected if len(heard.get(sender, ())) < fewest]:
        names = some(missing, _MOST_NAMES)
        yield f"Little or nothing from {names}, heard well nearby. Check the power and the channel."
    changed = [name for name, kinds in expected.items() if name in heard and not heard[name].kinds & kinds]
    if changed:
        yield f"Packets from {some(changed, _MOST_NAMES)} have another channel or width than nearby. Set it back."


def _of_silence(seconds: float, heard: Mapping[str, SenderPackets]) -> Iterator[str]:
    gaps_s = np.diff(np.sort(np.concatenate([own.time_s for own in heard.values()])))
    if len(gaps_s) >= ENOUGH_PACKETS:
        silence_s = max(gaps_s.max(), seconds - gaps_s.sum())
        if silence_s > max(
            _LONGEST_SILENCE_S, seconds / 3, _SILENCE_IN_USUAL_GAPS * np.quantile(gaps_s, 0.9)
        ):
            yield f"Nothing arrived for {silence_s:.1f} s. Check the device's cable and power."


def _of_a_point(heard: Mapping[str, SenderPackets]) -> Iterator[str]:
    steady = [own.rssi_dbm for own in heard.values() if len(own) >= ENOUGH_PACKETS]
    if not steady:
        most = max(map(len, heard.values()))
        yield f"No sender gave over {most} packet(s); {ENOUGH_PACKETS} are needed. Raise --seconds, or use --ping."
        return
    thirds = [np.array_split(levels_dbm, 3) for levels_dbm in steady]
    shifts_db = np.array([abs(np.median(first) - np.median(last)) for first, _, last in thirds])
    if np.count_nonzero(shifts_db > _MOVED_DB) >= len(steady) / 2:
        yield f"Levels changed by up to {np.nanmax(shifts_db):.0f} dB. Hold still until the recording ends."


def _of_pace(route: Route, seconds: float) -> Iterator[str]:
    if route.is_walk and route.length_m > _FASTEST_M_PER_S * seconds:
        yield f"That is {route.length_m / seconds:.1f} m/s. Walk slowly, and confirm each waypoint on reaching it."


def _of_a_walk(route: Route, seconds: float, heard: Mapping[str, SenderPackets]) -> Iterator[str]:
    if too_fast := list(_of_pace(route, seconds)):
        yield from too_fast
    elif max(map(len, heard.values())) < _FEWEST_PACKETS_PER_M * route.length_m:
        yield "The senders are too slow for this pace. Walk more slowly, or record still points."
