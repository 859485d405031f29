"""Cutting a stream of packets into the windows that give one fix each."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.preprocess.moments import Moments
from edge.preprocess.preprocessor import Heard, Preprocessor
from firmware_bridge.packets import Batch

INDEPENDENT_PACKETS = 10
DEFAULT_INTERVAL_S = 0.2
_FADE_S = 0.1  # older packets lose weight by this time constant: 10 cm at a walk
_MOST_WAITING_PACKETS = 8192  # reached only if a device's clock stands still
_CLOCK_SLACK_S = 1e-6  # a packet on a tick's boundary must not fall either way by rounding


@dataclass(slots=True)
class Windows:
    moments: Moments  # [window, link]
    end_s: Floats  # [window], on the capture's clock
    age_s: Floats  # [window], how long before the end its packets came, on average


class Windower(ABC):
    """Holds packets until their window closes, so that numpy is called per window and not per packet."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.preprocessor = preprocessor
        self._waiting: list[Heard] = []
        self._time_s: list[float] = []  # of the waiting packets, one group after another

    @abstractmethod
    def add(self, batch: Batch) -> Windows | None:
        """The windows that these packets close."""

    @abstractmethod
    def flush(self) -> Windows | None:
        """The open window, if it deserves a fix although no more packets come."""

    def cut(self, batches: Iterable[Batch]) -> Iterator[Windows]:
        """All the windows of a capture."""
        yield from filter(None, map(self.add, batches))
        if last := self.flush():
            yield last

    def _hold(self, batch: Batch) -> list[Heard]:
        arrived = self.preprocessor.select(batch)
        self._waiting += arrived
        for heard in arrived:
            self._time_s += heard.packets.time_s.tolist()
        return arrived

    def _close(self, window: list[int], end_s: list[float], lag_s: float = 0.0) -> Windows:
        """Sum and forget the waiting packets whose `window` [packet] is one of those that end at `end_s`."""
        windows, start = len(end_s), 0
        waiting, time_s, self._waiting, self._time_s = self._waiting, self._time_s, [], []
        closing, closing_window = [], []
        for heard in waiting:
            stop = start + len(heard.link)
            cut = bisect_left(window, windows, start, stop)
            if cut > start:
                closing.append(heard if cut == stop else heard[: cut - start])
                closing_window += window[start:cut]
            if cut < stop:
                self._waiting.append(heard if cut == start else heard[cut - start :])
                self._time_s += time_s[cut:stop]
            start = stop
        ages_s: list[list[float]] = [[] for _ in end_s]
        for index, came_s in zip(window, time_s, strict=True):
            if index < windows:
                ages_s[index].append(end_s[index] - came_s)
        age_s = [sum(ages) / len(ages) + lag_s for ages in ages_s]
        moments = self.preprocessor.sum_windows(closing, closing_window, windows)
        return Windows(moments, np.array(end_s), np.array(age_s))


class IndependentWindower(Windower):
    """A window closes when any sender reaches `packets` packets, whatever the gaps."""

    def __init__(self, preprocessor: Preprocessor, packets: int = INDEPENDENT_PACKETS) -> None:
        super().__init__(preprocessor)
        self._packets = packets
        self._sender_of_link = preprocessor.table.sender_of_link.tolist()
        self._closed_any = False

    def add(self, batch: Batch) -> Windows | None:
        self._hold(batch)
        time_s = self._time_s
        senders = [self._sender_of_link[link] for heard in self._waiting for link in heard.link.tolist()]
        window, counts = [0] * len(time_s), [0] * len(self._sender_of_link)
        end_s: list[float] = []
        for packet in sorted(range(len(time_s)), key=time_s.__getitem__):
            window[packet] = len(end_s)
            counts[senders[packet]] += 1
            if counts[senders[packet]] == self._packets:
                end_s.append(time_s[packet])
                counts = [0] * len(counts)
        if not end_s:
            return None
        self._closed_any = True
        return self._close(window, end_s)

    def flush(self) -> Windows | None:
        if self._closed_any or not self._waiting:
            return None
        self._closed_any = True
        return self._close([0] * len(self._time_s), [max(self._time_s)])


class TrackedWindower(Windower):
    """A window for each `interval_s` in which packets came, with older packets fading.

    A link that sent nothing new keeps its last moments for `hold_s` [link], so that slow senders count beside
    fast ones; after that it is missing.
    """

    def __init__(self, preprocessor: Preprocessor, hold_s: Floats, interval_s: float = DEFAULT_INTERVAL_S):
        super().__init__(preprocessor)
        self._hold_s, self._interval_s = hold_s.tolist(), interval_s
        self._origin_s = self._newest_s = 0.0
        self._open_tick = -1
        # The faded packets of earlier intervals make a window older than its newest ones.
        self._lag_s = interval_s / math.expm1(min(interval_s / _FADE_S, 50))
        links = len(hold_s)
        self._faded = Moments(np.zeros(links, np.float32), np.zeros((links, preprocessor.width), np.float32))
        self._updated_s = [-math.inf] * links

    @property
    def closes_in_s(self) -> float | None:
        """Capture time from the newest packet to the end of the open window; None if none is open."""
        return self._end_s(self._open_tick) - self._newest_s if self._waiting else None

    def add(self, batch: Batch) -> Windows | None:
        arrived = self._hold(batch)
        if not arrived:
            return None
        if self._open_tick < 0:
            self._origin_s = min(float(heard.packets.time_s[0]) for heard in arrived) - _CLOCK_SLACK_S
            self._open_tick = 0
        self._newest_s = max(float(heard.packets.time_s[-1]) for heard in arrived)
        newest_tick = int((self._newest_s - self._origin_s) // self._interval_s)
        if newest_tick > self._open_tick:
            return self._close_before(newest_tick)
        return self.flush() if len(self._time_s) > _MOST_WAITING_PACKETS else None

    def flush(self) -> Windows | None:
        return self._close_before(self._open_tick + 1) if self._waiting else None

    def _end_s(self, tick: int) -> float:
        return self._origin_s + _CLOCK_SLACK_S + (tick + 1) * self._interval_s

    def _close_before(self, open_tick: int) -> Windows | None:
        # A packet that comes after its window was flushed joins the next one.
        ticks = [
            max(int((came_s - self._origin_s) // self._interval_s), self._open_tick)
            for came_s in self._time_s
        ]
        self._open_tick = open_tick
        closed = sorted({tick for tick in ticks if tick < open_tick})
        if not closed:
            return None
        end_s = [self._end_s(tick) for tick in closed]
        windows = self._close([bisect_left(closed, tick) for tick in ticks], end_s, self._lag_s)
        for count, sums, now_s in zip(windows.moments.count, windows.moments.sums, end_s, strict=True):
            self._add_faded(count, sums, now_s)
        return windows

    def _add_faded(self, count: Floats, sums: Floats, now_s: float) -> None:
        """Add what remains of earlier windows to one window's count [link] and sums [link, moment]."""
        weights = []
        for link, packets in enumerate(count.tolist()):
            silent_s = now_s - self._updated_s[link]
            weights.append(math.exp(-silent_s / _FADE_S) if packets else silent_s <= self._hold_s[link])
            if packets:
                self._updated_s[link] = now_s
        remains = self._faded.weighted(np.array(weights, np.float32))
        count += remains.count
        sums += remains.sums
        self._faded = Moments(count, sums)
