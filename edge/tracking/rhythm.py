"""How long a target may be silent before it is lost. A battery tag sleeps between reports, so that is learned."""

import math
from collections import deque

_MISSED_INTERVALS = 3  # the wait for the next fix is no silence
_MISSED_SLEEPS = 2.5  # so that one lost report does not lose the target
_SHORTEST_SLEEP_S, _LONGEST_SLEEP_S = 2.0, 900.0
_BELIEVED_AT_ONCE_S = 60.0  # a longer sleep must be seen twice, since the target may just have been away
_REMEMBERED_SLEEPS = 6


class Rhythm:
    """A silence counts as sleep if it lasts longer than the burst of fixes before it."""

    def __init__(self, least_silence_s: float, interval_s: float, *, learns: bool = True) -> None:
        self.lost_after_s = self._least_s = max(least_silence_s, _MISSED_INTERVALS * interval_s)
        self._learns = learns
        self._sleeps_s: deque[float] = deque(maxlen=_REMEMBERED_SLEEPS)
        self._woke_s = self._last_s = -math.inf

    @property
    def sleeps(self) -> bool:
        return bool(self._sleeps_s)

    def note(self, time_s: float) -> bool:
        """Take the time of a fix. Returns whether the target was lost in the silence before it."""
        gap_s, awake_s = time_s - self._last_s, self._last_s - self._woke_s
        was_lost, self._last_s = self.lost_after_s < gap_s < math.inf, time_s
        if not 0 <= gap_s < _SHORTEST_SLEEP_S:
            self._woke_s = time_s
            if awake_s < gap_s <= _LONGEST_SLEEP_S:
                self._sleeps_s.append(gap_s)
        elif awake_s > _LONGEST_SLEEP_S:
            self._sleeps_s.clear()
        if self._learns:
            self.lost_after_s = max(self._least_s, _MISSED_SLEEPS * self._usual_sleep_s())
        return was_lost

    def _usual_sleep_s(self) -> float:
        second_longest, longest = sorted([0.0, 0.0, *self._sleeps_s])[-2:]
        return second_longest or (longest if longest <= _BELIEVED_AT_ONCE_S else 0.0)
