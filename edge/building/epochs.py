"""Joining the boards' windows of one tag into epochs, which give a fix each.

Epochs are an interval apart at the least. Each takes every board's latest window up to just past its own time. It
closes once the boards that heard the tag before have all reported, or when it has waited long enough.
"""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from edge.building.validation import BoardWindow

PATIENCE_S = 0.15
REPLAY_PATIENCE_S = 4.0  # boards that replay captures do not start at quite the same moment
_REPLAY_OVER_S = 1.0
_SLACK_S = 0.1  # windows this close in time count as simultaneous
_MOST_WAITING = 50_000  # reached only by replays at full speed


@dataclass(frozen=True, slots=True)
class Epoch:
    windows: list[BoardWindow]
    end_s: float
    age_s: float  # of its fresh packets, on average
    arrived_s: float  # when its last window did
    trail_m: float = 0.0  # how far smoothing on the boards may have left the windows behind the tag


class TagEpochs:
    def __init__(self, hold_s: Sequence[float], boards: int, interval_s: float) -> None:
        """hold_s: [link], how long its last window stands in for a new one. boards: how many there are in all."""
        self._hold_s, self._boards, self._least_interval_s = hold_s, boards, interval_s
        self.heard_s = -math.inf  # when a usable window last came
        self._restart(replayed=False)

    def _restart(self, replayed: bool) -> None:
        self._replayed, self._interval_s = replayed, self._least_interval_s
        self._waiting: list[BoardWindow] = []  # in order of time, all later than the last epoch
        self._latest: dict[int, BoardWindow] = {}  # by link, of those that wait no more
        self._newest: dict[int, BoardWindow] = {}  # by link, of all
        self._awaited: set[str] = set()
        self._tick_s = -math.inf  # of the last epoch

    def add(self, window: BoardWindow) -> str | None:
        """Take a board's window. Returns the reason for ignoring it, or None."""
        message, newest = window.message, self._newest.get(window.link)
        if newest and newest.message.boot == message.boot and message.clock_s <= newest.message.clock_s:
            return "sent twice, or out of order"
        is_behind = window.time_s < self._tick_s - self._hold(window.link)
        if message.replayed != self._replayed or (is_behind and self._replayed):
            if not self._waiting and window.arrived_s - self.heard_s > _REPLAY_OVER_S:
                self._restart(message.replayed)  # another replay has begun
                is_behind = False
            elif message.replayed != self._replayed:
                return "a replay among live boards, or the reverse"
        if len(self._waiting) >= _MOST_WAITING:
            return "overload"
        self._newest[window.link] = window
        self._awaited.add(window.board)
        if is_behind:
            return "late"
        self.heard_s = window.arrived_s
        if window.time_s <= self._tick_s + self._interval_s - self._slack_s:
            self._latest[window.link] = window  # too soon for an epoch of its own: the next one takes it
        else:
            insort(self._waiting, window, key=attrgetter("time_s"))
        return None

    @property
    def deadline_s(self) -> float:
        """When the open epoch closes at the latest."""
        if not self._waiting:
            return math.inf
        return self._waiting[0].arrived_s + (REPLAY_PATIENCE_S if self._replayed else PATIENCE_S)

    def close(self, now_s: float) -> list[Epoch]:
        epochs = []
        while self._waiting:
            tick_s = max(self._tick_s + self._interval_s, self._waiting[0].time_s)
            interval_s = max(self._least_interval_s, self._waiting[0].message.interval_s)
            fresh_after_s = tick_s - interval_s + self._slack_s
            if now_s < self.deadline_s and not self._all_reported(fresh_after_s):
                break
            self._tick_s, self._interval_s = tick_s, interval_s
            epochs.append(self._take_epoch(fresh_after_s))
        return epochs

    @property
    def _slack_s(self) -> float:
        return min(_SLACK_S, self._interval_s / 2)

    def _hold(self, link: int) -> float:
        return max(self._hold_s[link], 1.5 * self._interval_s)

    def _all_reported(self, after_s: float) -> bool:
        reported = {window.board for window in self._newest.values() if window.time_s > after_s}
        # Before the first epoch, nobody knows which boards are near.
        return reported >= self._awaited and (self._tick_s > -math.inf or len(reported) == self._boards)

    def _take_epoch(self, fresh_after_s: float) -> Epoch:
        opener = self._waiting[0]
        self._absorb(self._tick_s + self._slack_s)
        self._latest = {
            link: window
            for link, window in self._latest.items()
            if self._tick_s - window.time_s <= self._hold(link)
        }
        windows = list(self._latest.values())
        self._awaited = {window.board for window in windows}
        self._absorb(self._tick_s + self._interval_s - self._slack_s)
        fresh = [window for window in windows if window.time_s > fresh_after_s] or [opener]
        end_s = max(window.time_s for window in fresh)
        heard_s = sum(window.time_s - window.message.age_s for window in fresh) / len(fresh)
        return Epoch(windows, end_s, end_s - heard_s, max(window.arrived_s for window in fresh))

    def _absorb(self, until_s: float) -> None:
        while self._waiting and self._waiting[0].time_s <= until_s:
            window = self._waiting.pop(0)
            self._latest[window.link] = window
