"""Whether a recording is good enough to train on, judged while the surveyor still stands there."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from edge.features.windows import INDEPENDENT_PACKETS
from edge.wording import some
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import file_stamp
from firmware_bridge.screening import FAULT_MEANINGS, FROZEN
from training.recorder.buffer import PacketKinds, SenderPackets, by_sender
from training.recorder.route import Route
from training.recorder.sheet import Entry
from training.survey.survey import find_file
from training.survey.table import Row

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
    """Those that were heard well in each of the nearest recordings, and the kinds of packet that they sent."""
    near = [entry for entry in entries if entry.floor == route.floor and not entry["warning"]]
    near = heapq.nsmallest(_NEIGHBOURS, near, key=lambda entry: route.distance_m(entry.route))
    heard = []
    for entry in (entry for entry in near if route.distance_m(entry.route) <= NEAR_M):
        try:
            files = [(row, find_file(Row("", dict(row)), "file", folder)) for row in entry.rows]
            heard.append(
                {
                    row.get("receiver", "") if boards else sender: kinds
                    for row, file in files
                    for sender, kinds in _well_heard(file, file_stamp(file)).items()
                }
            )
        except WavefixError:
            continue  # `train` will name the file; it is no reason to stop recording
    common = set.intersection(*map(set, heard)) if heard else set()
    return {sender: frozenset().union(*(each[sender] for each in heard)) for sender in sorted(common)}


@lru_cache(maxsize=256)
def _well_heard(file: Path, _stamp: tuple[int, ...]) -> dict[str, PacketKinds]:
    """The stamp keeps the cache true: a capture gains a sender's packets when that becomes an anchor."""
    heard = by_sender(chain.from_iterable(islice(Capture(file, warns=False), _MOST_BATCHES_READ)))
    return {
        sender: own.kinds
        for sender, own in heard.items()
        if len(own) >= FEWEST_PACKETS and not np.median(own.rssi_dbm) < WELL_HEARD_DBM
    }


def warnings(
    route: Route, seconds: float, heard: Mapping[str, SenderPackets], expected: Mapping[str, PacketKinds]
) -> list[str]:
    """heard: not empty. Each warning gives the fault and its remedy."""
    own_kind = _of_a_walk(route, seconds, heard) if route.is_walk else _of_a_point(heard)
    return [*_of_senders(heard, expected, route.is_walk), *_of_silence(seconds, heard), *own_kind]


def frozen_warnings(frozen: Mapping[str, int], sound: Mapping[str, int]) -> Iterator[str]:
    """Each sender's packets that were left out as frozen, and those that were recorded.

    A sender that is frozen from the first point on is never expected, so it would not be missed.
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


def _of_a_walk(route: Route, seconds: float, heard: Mapping[str, SenderPackets]) -> Iterator[str]:
    if route.length_m > _FASTEST_M_PER_S * seconds:
        yield f"That is {route.length_m / seconds:.1f} m/s. Walk slowly, and confirm each waypoint on reaching it."
    elif max(map(len, heard.values())) < _FEWEST_PACKETS_PER_M * route.length_m:
        yield "The senders are too slow for this pace. Walk more slowly, or record still points."
