"""Steady time from a device's microsecond counter or a capture's timestamps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WRAP_US = 2**32
# A counter that falls has either wrapped or restarted. It wrapped if that implies a silence below this.
_LONGEST_GAP_OVER_WRAP_US = 60_000_000
# A longer step is a clock being set, as on a board without a battery, or a damaged timestamp.
_LONGEST_STEP_US = 86_400_000_000
_BUFFERING_S = 1.0  # the longest that packets take from a live device to its reader


class SteadyClock:
    """A clock that starts at the first reading and never goes back. A counter's restart counts as no time.

    With `wraps`, only the low 32 bits of a reading count.
    """

    def __init__(self, *, wraps: bool = True) -> None:
        self._wraps = wraps
        self._latest_readings_us: NDArray[np.int64] | None = None  # the last two
        self._time_us = 0

    def seconds(self, readings_us: NDArray[Any]) -> NDArray[np.float64]:
        """[packet] times for the next readings, which may be signed or unsigned."""
        readings = readings_us.astype(np.int64) & (_WRAP_US - 1 if self._wraps else 2**53 - 1)
        if not len(readings):
            return np.empty(0)
        if self._latest_readings_us is None:
            self._latest_readings_us, self._time_us = readings[[0, 0]], int(readings[0])
        readings = np.concatenate([self._latest_readings_us, readings])
        steps, broken = self._steps(readings[:-1], readings[1:])
        if broken.any():
            # One stray reading must not stretch time: step over it, if the clock then carries on as before.
            over_stray, still_broken = self._steps(readings[:-2], readings[2:])
            steps[1:] = np.where(broken[:-1] & ~still_broken, over_stray, steps[1:])
        times_us = self._time_us + np.cumsum(steps[1:])
        self._latest_readings_us, self._time_us = readings[-2:].copy(), int(times_us[-1])
        return times_us / 1e6

    def _steps(
        self, before_us: NDArray[np.int64], after_us: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The microseconds between pairs of readings, and which pairs have a restart between them."""
        steps = after_us - before_us
        if self._wraps:
            steps[steps <= _LONGEST_GAP_OVER_WRAP_US - _WRAP_US] += _WRAP_US
        broken = (steps < 0) | (steps > _LONGEST_STEP_US)
        steps[broken] = 0
        return steps, broken


class LiveClock:
    """Keeps a live device's time running where its own clock restarts or sticks, by the clock of this machine.

    Arguments named `now_s` are on this machine's monotonic clock.
    """

    def __init__(self) -> None:
        self.is_stuck = False
        self._shift_s = 0.0
        self._newest_s: float | None = None  # on the device's clock
        self._heard_at_s = self._moved_at_s = self._silent_at_s = 0.0

    def note_silence(self, now_s: float) -> None:
        """Record that a read of the device returned nothing."""
        self._silent_at_s = now_s

    def shift_s(self, first_s: float, last_s: float, now_s: float) -> float:
        """The offset to add to a new batch's times. first_s, last_s: the batch's span on the device's clock."""
        was_stuck = self.is_stuck
        if last_s != self._newest_s:
            self._moved_at_s = now_s
        self.is_stuck = now_s - self._moved_at_s > _BUFFERING_S
        if self._newest_s is not None:
            gap_s = first_s - self._newest_s
            if self.is_stuck or was_stuck:
                # The batch ends now. A clock that comes back may jump, and that time has been counted already.
                passed_s = now_s - self._heard_at_s if was_stuck else now_s - self._moved_at_s
                self._shift_s += max(passed_s - (last_s - first_s), 0.0) - gap_s
            elif (unaccounted_s := self._silent_at_s - self._heard_at_s - gap_s) > _BUFFERING_S:
                # A device that restarts cannot say how long it was away, and old packets would pass for recent.
                self._shift_s += unaccounted_s
        self._newest_s, self._heard_at_s = last_s, now_s
        return self._shift_s
