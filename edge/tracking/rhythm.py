"""How long a target may be silent before it is lost. A battery tag sleeps between reports, so that is learned."""

from collections import deque

_MISSED_INTERVALS = 3  # the wait for the next fix is no silence
_MISSED_SLEEPS = 2.5  # so that one lost report does not lose the target
_SHORTEST_SLEEP_S, _LONGEST_SLEEP_S = 2.0, 900.0
_BELIEVED_AT_ONCE_S = 60.0  # a longer sleep must be seen twice, since the target may just have been away
_REMEMBERED_SLEEPS = 6


class Rhythm:
    """A silence counts as sleep if it lasts longer than the burst of fixes before it."""

    def __init__(self, least_silence_s: float, interval_s: float, *, learns: bool = True) -> None:
        self._least_s, self._learns = max(least_silence_s, _MISSED_INTERVALS * interval_s), learns
        self._sleeps_s: deque[float] = deque(maxlen=_REMEMBERED_SLEEPS)
        self._last_s: float | None = None  # the time of the latest fix
        self._woke_s = 0.0  # and of the first in its burst

    @property
    def sleeps(self) -> bool:
        return bool(self._sleeps_s)

    @property
    def lost_after_s(self) -> float:
        if not (self._learns and self._sleeps_s):
            return self._least_s
        if len(self._sleeps_s) > 1:
            usual_s = sorted(self._sleeps_s)[-2]  # the longest may have been an absence
        else:
            usual_s = self._sleeps_s[0] if self._sleeps_s[0] <= _BELIEVED_AT_ONCE_S else 0.0
        return max(self._least_s, _MISSED_SLEEPS * usual_s)

    def take_sleeps_of(self, earlier: "Rhythm") -> None:
        self._sleeps_s.extend(earlier._sleeps_s)

    def note(self, time_s: float) -> bool:
        """Take the time of a fix. Returns whether the target was lost in the silence before it."""
        last_s, self._last_s = self._last_s, time_s
        if last_s is None or time_s < last_s:  # time steps back when another replay begins
            self._woke_s = time_s
            return False
        gap_s, awake_s = time_s - last_s, last_s - self._woke_s
        was_lost = gap_s > self.lost_after_s
        if gap_s >= _SHORTEST_SLEEP_S:
            self._woke_s = time_s
            if awake_s < gap_s <= _LONGEST_SLEEP_S:
                self._sleeps_s.append(gap_s)
        elif awake_s > _LONGEST_SLEEP_S:
            self._sleeps_s.clear()
        return was_lost
