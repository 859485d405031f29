"""Measuring how late a message or packet is, although it is timed by another clock."""

import math
from functools import lru_cache

MAX_LAG_S = 1.0
_CAUGHT_UP_WAIT_S = 0.005
_MOST_CLOCKS = 4096
# Allowed for between another clock and ours; far more than any crystal drifts.
_DRIFT = 1e-3


class ForeignClock:
    """Another machine's clock. The smallest delay seen so far is treated as zero."""

    def __init__(self) -> None:
        self._least_offset_s = math.inf  # of our clock over the other
        self._checked_s = 0.0

    def lag_s(self, theirs_s: float, now_s: float) -> float:
        """How long ago the other clock showed `theirs_s`."""
        offset_s = now_s - theirs_s
        self._least_offset_s = min(offset_s, self._least_offset_s + _DRIFT * (now_s - self._checked_s))
        self._checked_s = now_s
        return offset_s - self._least_offset_s


class BoardClocks:
    """One `ForeignClock` for each boot of each board, so that their clocks need not agree."""

    def __init__(self) -> None:
        self._clock_of = lru_cache(_MOST_CLOCKS)(lambda board, boot: ForeignClock())

    def lag_s(self, board: str, boot: int, clock_s: float, now_s: float) -> float:
        """How long ago that board's clock showed `clock_s`."""
        return self._clock_of(board, boot).lag_s(clock_s, now_s)


class Backlog:
    """How long packets have queued. A full socket drops the newest ones, so the daemon drops stale ones first."""

    def __init__(self) -> None:
        self._clock = ForeignClock()

    def lag_s(self, newest_packet_s: float, now_s: float, waited_s: float) -> float:
        """How long a batch queued. waited_s: how long the read slept for it; one that had to wait found no queue."""
        if waited_s > _CAUGHT_UP_WAIT_S:
            self._clock = ForeignClock()
        return self._clock.lag_s(newest_packet_s, now_s)
