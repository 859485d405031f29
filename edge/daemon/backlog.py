"""Noticing that input is arriving faster than it is used."""

import math

MAX_LAG_S = 1.0
_CAUGHT_UP_WAIT_S = 0.005
# Allowed for between a device's clock and the board's; far more than any crystal drifts.
_DRIFT = 1e-3


class Backlog:
    """A full socket drops the newest packets and keeps the stale ones; shedding the stale ones turns that round."""

    def __init__(self) -> None:
        self._least_offset_s = math.inf  # of the monotonic clock over the capture's, when nothing was queued
        self._checked_s = 0.0

    def is_stale(self, newest_packet_s: float, now_s: float, waited_s: float) -> bool:
        """waited_s: how long the read slept for this batch. One that had to wait found no queue."""
        offset_s = now_s - newest_packet_s
        drifted_s = self._least_offset_s + _DRIFT * (now_s - self._checked_s)
        self._least_offset_s = offset_s if waited_s > _CAUGHT_UP_WAIT_S else min(offset_s, drifted_s)
        self._checked_s = now_s
        return offset_s - self._least_offset_s > MAX_LAG_S
