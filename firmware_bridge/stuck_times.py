"""Finding where a capture file's clock stands still."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from firmware_bridge.packets import Batch, join_batches, last_time_s, split_batch

MOST_PACKETS_AT_AN_INSTANT = 64  # from one sender: the frames of the largest 802.11n aggregate
_MOST_PACKETS_IN_A_WHOLE_SECOND = 4096  # where a file's timestamps have no fractions
_FEW_PACKETS = 16  # a batch that ends with no more at one instant is handed on without waiting for the next


def with_stuck_times(batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[float]]]:
    """A file's batches, each with the times in it at which the clock is stuck.

    Where a batch ends with many packets at one instant, they wait until it is known how many there are.
    """
    waiting: Batch = []
    stuck_s: list[float] = []
    latest_s: list[float] = []  # the last two instants that have been handed on
    for following in batches:
        batch, waiting = join_batches(waiting, following) if waiting else following, []
        end_s = last_time_s(batch)
        earlier, last = split_batch(batch, np.nextafter(end_s, -np.inf))
        count = sum(map(len, last))
        if (count > _FEW_PACKETS or not earlier) and count <= _MOST_PACKETS_IN_A_WHOLE_SECOND:
            batch, waiting = earlier, last
        if batch:
            stuck_s = stuck_s[-1:] + _stuck_times(batch, [*latest_s, end_s])
            before_end_s = [last_time_s(earlier)] if earlier else []
            latest_s = sorted({*latest_s, *before_end_s, last_time_s(batch)})[-2:]
            yield batch, stuck_s
    if waiting:
        yield waiting, stuck_s[-1:] + _stuck_times(waiting, latest_s)


def _stuck_times(batch: Batch, around_s: list[float]) -> list[float]:
    """The instants at which one sender has too many packets. around_s: those just before and after the batch."""
    time_s = np.concatenate([packets.time_s for packets in batch])
    instants_s, counts = np.unique(time_s, return_counts=True)
    stuck_s = []
    for index in np.flatnonzero(counts > MOST_PACKETS_AT_AN_INSTANT).tolist():
        instant_s = float(instants_s[index])
        senders = Counter(
            sender for packets in batch for sender in packets.sender[packets.time_s == instant_s].tolist()
        )
        counts_whole_seconds = (
            instant_s.is_integer()
            and counts[index] <= _MOST_PACKETS_IN_A_WHOLE_SECOND
            and np.isin([instant_s - 1, instant_s + 1], [*instants_s, *around_s]).any()
        )
        if max(senders.values()) > MOST_PACKETS_AT_AN_INSTANT and not counts_whole_seconds:
            stuck_s.append(instant_s)
    return stuck_s
