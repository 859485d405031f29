"""The quality check of a recording of bare levels.

A point has only a few readings of each sender, weak senders come and go, and one reading may differ from the next
by 10 dB. So these checks look at the senders together, where those of CSI look at each.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from edge.wording import some
from firmware_bridge.packets import LEVEL_ONLY
from training.recorder.buffer import SenderPackets
from training.recorder.route import Route

ENOUGH_READINGS = 3  # a point goes on until one sender has given this many
FEWEST_READINGS = 2
STRONG_DBM = -70.0  # a weaker sender may be out of range a few steps away
_MOVED_DB, _FEWEST_SENDERS_TO_TELL = 8.0, 4
_LONGEST_SILENCE_S = 20.0
_MOST_METRES_A_READING = 4.0


def is_levels(heard: Mapping[str, SenderPackets]) -> bool:
    return all(layout == LEVEL_ONLY for own in heard.values() for layout, _ in own.kinds)


def level_warnings(
    route: Route, seconds: float, heard: Mapping[str, SenderPackets], expected: Collection[str], boards: bool
) -> Iterator[str]:
    """boards: whether the senders are nodes. Each of those matters, but any one access point may miss a scan."""
    missing = [sender for sender in expected if sender not in heard]
    if missing and (boards or len(missing) > max(len(expected) / 2, 1)):
        yield f"Nothing from {some(missing, 3)}, heard well nearby. Check their power, and the antenna."
    times_s = np.unique(np.concatenate([own.time_s for own in heard.values()]))
    if (silence_s := max(np.diff(times_s).max(initial=0), seconds - np.ptp(times_s))) > _LONGEST_SILENCE_S:
        yield f"Nothing arrived for {silence_s:.0f} s. Check the device, or the tag and the network."
    most = max(map(len, heard.values()))
    if route.is_walk:
        if route.length_m > _MOST_METRES_A_READING * most:
            yield "The readings are too slow for this pace. Walk more slowly, or record still points."
    elif most < FEWEST_READINGS:
        yield f"No sender gave over one reading; {FEWEST_READINGS} are needed. Raise --seconds."
    elif (shift_db := _usual_shift_db(heard)) > _MOVED_DB:
        yield f"Most levels changed by {shift_db:.0f} dB or more. Hold still until the recording ends."


def _usual_shift_db(heard: Mapping[str, SenderPackets]) -> float:
    """How far the median sender's level moved from the first half of its readings to the second."""
    halves = [np.array_split(own.rssi_dbm, 2) for own in heard.values() if len(own) >= FEWEST_READINGS]
    shifts_db = [abs(np.median(first) - np.median(second)) for first, second in halves]
    return float(np.median(shifts_db)) if len(shifts_db) >= _FEWEST_SENDERS_TO_TELL else 0.0
