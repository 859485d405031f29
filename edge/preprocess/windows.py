"""Cutting a stream of packets into the windows that give one fix each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats, Indices
from edge.preprocess.moments import Moments
from edge.preprocess.preprocessor import Heard, Preprocessor
from firmware_bridge.packets import Batch

INDEPENDENT_PACKETS = 10
DEFAULT_INTERVAL_S = 0.2
_FADE_S = 0.1  # older packets lose weight by this time constant: 10 cm at a walk
_MOST_WAITING_PACKETS = 8192  # reached only if a device's clock stands still
_CLOCK_SLACK_S = 1e-6  # a packet on a tick's boundary must not fall either way by rounding


@dataclass(frozen=True)
class Windows:
    moments: Moments  # [window, link]
    end_s: Floats  # [window], on the capture's clock
    age_s: Floats  # [window], how long before the end its packets came, on average


class Windower(ABC):
    """Holds packets until their window closes, so that numpy is called per window and not per packet."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.preprocessor = preprocessor
        self._waiting: list[Heard] = []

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

    def _waiting_times(self) -> Floats:
        return np.concatenate([heard.packets.time_s for heard in self._waiting])

    def _close(self, window: Indices, windows: int) -> Moments:
        """Sum and forget the waiting packets whose `window` [packet] is below `windows`."""
        closing, staying, start = [], [], 0
        for heard in self._waiting:
            size = len(heard.link)
            cut = int(np.searchsorted(window[start : start + size], windows))
            start += size
            if cut:
                closing.append(heard if cut == size else heard[:cut])
            if cut < size:
                staying.append(heard[cut:])
        self._waiting = staying
        return self.preprocessor.sum_windows(closing, window[window < windows], windows)


class IndependentWindower(Windower):
    """A window closes when any sender reaches `packets` packets, whatever the gaps."""

    def __init__(self, preprocessor: Preprocessor, packets: int = INDEPENDENT_PACKETS) -> None:
        super().__init__(preprocessor)
        self._packets = packets
        self._closed_any = False

    def add(self, batch: Batch) -> Windows | None:
        self._waiting += self.preprocessor.select(batch)
        if not self._waiting:
            return None
        time_s = self._waiting_times()
        order = np.argsort(time_s, kind="stable")
        link = np.concatenate([heard.link for heard in self._waiting])
        lasts, counts = [], [0] * len(self.preprocessor.table.senders)
        for index, sender in enumerate(self.preprocessor.table.sender_of_link[link[order]].tolist()):
            counts[sender] += 1
            if counts[sender] == self._packets:
                lasts.append(index)
                counts = [0] * len(counts)
        if not lasts:
            return None
        window = np.empty(len(order), np.intp)
        window[order] = np.searchsorted(lasts, np.arange(len(order)))
        return self._windows(window, time_s, time_s[order[lasts]])

    def flush(self) -> Windows | None:
        if self._closed_any or not self._waiting:
            return None
        time_s = self._waiting_times()
        return self._windows(np.zeros(len(time_s), np.intp), time_s, time_s.max(keepdims=True))

    def _windows(self, window: Indices, time_s: Floats, end_s: Floats) -> Windows:
        self._closed_any = True
        mean_s = (np.bincount(window, time_s) / np.bincount(window))[: len(end_s)]
        return Windows(self._close(window, len(end_s)), end_s, end_s - mean_s)


class TrackedWindower(Windower):
    """A window for each `interval_s` in which packets came, with older packets fading.

    A link that sent nothing new keeps its last moments for `hold_s` [link], so that slow senders count beside
    fast ones; after that it is missing.
    """

    def __init__(self, preprocessor: Preprocessor, hold_s: Floats, interval_s: float = DEFAULT_INTERVAL_S):
        super().__init__(preprocessor)
        self._hold_s, self._interval_s = hold_s, interval_s
        self._origin_s = self._newest_s = 0.0
        self._open_tick = -1
        self._waiting_packets = 0
        links = len(hold_s)
        self._faded = Moments(np.zeros(links, np.float32), np.zeros((links, preprocessor.width), np.float32))
        self._updated_s = np.full(links, -np.inf)

    @property
    def closes_in_s(self) -> float | None:
        """Capture time from the newest packet to the end of the open window; None if none is open."""
        return self._end_s(self._open_tick) - self._newest_s if self._waiting else None

    def add(self, batch: Batch) -> Windows | None:
        arrived = self.preprocessor.select(batch)
        if not arrived:
            return None
        if self._open_tick < 0:
            self._origin_s = min(float(heard.packets.time_s[0]) for heard in arrived) - _CLOCK_SLACK_S
            self._open_tick = 0
        self._waiting += arrived
        self._waiting_packets += sum(len(heard.link) for heard in arrived)
        self._newest_s = max(float(heard.packets.time_s[-1]) for heard in arrived)
        newest_tick = int((self._newest_s - self._origin_s) // self._interval_s)
        if newest_tick > self._open_tick:
            return self._close_before(newest_tick)
        return self.flush() if self._waiting_packets > _MOST_WAITING_PACKETS else None

    def flush(self) -> Windows | None:
        return self._close_before(self._open_tick + 1) if self._waiting else None

    def _end_s(self, tick: int) -> float:
        return self._origin_s + _CLOCK_SLACK_S + (tick + 1) * self._interval_s

    def _close_before(self, open_tick: int) -> Windows | None:
        time_s = self._waiting_times()
        # A packet that comes after its window was flushed joins the next one.
        tick = np.maximum((time_s - self._origin_s) // self._interval_s, self._open_tick).astype(np.int64)
        self._open_tick = open_tick
        ticks, window = np.unique(tick, return_inverse=True)
        windows = int(np.searchsorted(ticks, open_tick))
        if not windows:
            return None
        self._waiting_packets = int(np.count_nonzero(window >= windows))
        moments = self._close(window, windows)
        end_s = np.array([self._end_s(each) for each in ticks[:windows].tolist()])
        for index, now_s in enumerate(end_s.tolist()):
            self._fade_in(moments[index], now_s)
            moments.count[index], moments.sums[index] = self._faded.count, self._faded.sums
        mean_s = (np.bincount(window, time_s) / np.bincount(window))[:windows]
        # The faded packets of earlier intervals make the window older than its newest ones.
        lag_s = self._interval_s / np.expm1(min(self._interval_s / _FADE_S, 50))
        return Windows(moments, end_s, end_s - mean_s + lag_s)

    def _fade_in(self, fresh: Moments, now_s: float) -> None:
        silent_s = now_s - self._updated_s
        weight = np.where(fresh.heard, np.exp(-silent_s / _FADE_S), silent_s <= self._hold_s)
        self._faded = self._faded.weighted(weight.astype(np.float32)) + fresh
        self._updated_s[fresh.heard] = now_s
