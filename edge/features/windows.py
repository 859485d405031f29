"""Cutting a stream of packets into the windows that give one fix each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.features.moments import Moments
from edge.features.preprocessor import LinkPackets, Preprocessor
from firmware_bridge.packets import Batch

INDEPENDENT_PACKETS = 10
DEFAULT_INTERVAL_S = 0.2
_FADE_S = 0.1  # older packets lose weight by this time constant: 10 cm at a walk
_MOST_WAITING_PACKETS = 32  # more are summed at once, so that little is left to do when their window closes
_MOST_PACKETS_A_WINDOW = 100_000  # reached only if a device's clock stands still
_CLOCK_SLACK_S = 1e-6  # a packet on a tick's boundary must not fall either way by rounding


@dataclass(slots=True)
class Windows:
    moments: Moments  # [window, link]
    end_s: Floats  # [window], on the capture's clock
    age_s: Sequence[float]  # [window]: how long before the end its packets came, on average; 0 if untracked


class Windower(ABC):
    """Packets wait here until their window closes, so that numpy is called per window and not per packet."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self._preprocessor = preprocessor
        self._waiting: list[LinkPackets] = []
        self._window: list[int] = []  # of each waiting packet; the open one is 0
        self._begun: Moments | None = None  # [link]: the open window's packets that have been summed

    @property
    def closes_in_s(self) -> float | None:
        """Capture time from the newest packet to the end of the open window, if one is open and time ends it."""
        return None

    def add(self, groups: Sequence[LinkPackets], flush: bool = False) -> Windows | None:
        """The windows that these packets close. With `flush`, the open one too, if it deserves a fix."""
        self._waiting += groups
        links = [link for group in groups for link in group.link]
        return self._cut(
            links, [time_s for group in groups for time_s in group.packets.time_s.tolist()], flush
        )

    def windows_of(self, batches: Iterable[Batch]) -> Iterator[Windows]:
        """All the windows of a capture."""
        yield from filter(None, (self.add(self._preprocessor.select(batch).groups) for batch in batches))
        if last := self.add([], flush=True):
            yield last

    @abstractmethod
    def _cut(self, links: list[int], times_s: list[float], flush: bool) -> Windows | None:
        """Decide the window of each new packet, given its link and time."""

    def _sum(self, window: list[int], closing: int, *, one_open: bool) -> Moments | None:
        """Put the new packets in their `window` [packet], and give the first `closing` windows."""
        self._window += window
        if not closing and len(self._window) <= _MOST_WAITING_PACKETS:
            return None
        moments = self._preprocessor.sum_windows(self._waiting, self._window, closing + one_open)
        if self._begun:
            moments.count[0] += self._begun.count
            moments.sums[0] += self._begun.sums
        self._waiting, self._window, self._begun = [], [], None
        if one_open:
            moments, self._begun = moments[:closing], moments[closing]
        return moments if closing else None


class IndependentWindower(Windower):
    """A window closes when any sender reaches `packets` packets, whatever the gaps."""

    def __init__(self, preprocessor: Preprocessor, packets: int = INDEPENDENT_PACKETS) -> None:
        super().__init__(preprocessor)
        self._packets, self._senders = packets, [link.sender for link in preprocessor.links]
        self._counts: dict[str, int] = {}  # of each sender in the open window
        self._closed_any, self._newest_s = False, -math.inf

    def _cut(self, links: list[int], times_s: list[float], flush: bool) -> Windows | None:
        window, counts = [0] * len(links), self._counts
        end_s: list[float] = []
        for packet in sorted(range(len(links)), key=times_s.__getitem__):
            window[packet], self._newest_s = len(end_s), times_s[packet]
            sender = self._senders[links[packet]]
            counts[sender] = counts.get(sender, 0) + 1
            if counts[sender] == self._packets:
                end_s.append(self._newest_s)
                counts.clear()
        if (
            flush and counts and not (end_s or self._closed_any)
        ):  # a tail is a window only if there is no other
            end_s.append(self._newest_s)
            counts.clear()
        self._closed_any |= bool(end_s)
        moments = self._sum(window, len(end_s), one_open=bool(counts))
        return Windows(moments, np.array(end_s), [0.0] * len(end_s)) if moments else None


class ScanWindower(Windower):
    """A window for each scan, which is all the packets of one time. No batch may end within a scan."""

    def _cut(self, links: list[int], times_s: list[float], flush: bool) -> Windows | None:
        end_s, window = np.unique(times_s, return_inverse=True)
        moments = self._sum(window.tolist(), len(end_s), one_open=False)
        return Windows(moments, end_s, [0.0] * len(end_s)) if moments else None


class TrackedWindower(Windower):
    """A window for each `interval_s` in which packets came, with older packets fading.

    A link that sent nothing new keeps its last moments for `hold_s` [link], so that slow senders count beside
    fast ones; after that it is missing. Intervals are counted in ticks from the first packet.
    """

    def __init__(self, preprocessor: Preprocessor, hold_s: Floats, interval_s: float = DEFAULT_INTERVAL_S):
        super().__init__(preprocessor)
        self._hold_s, self._interval_s = hold_s, interval_s
        self._origin_s = self._newest_s = 0.0
        self._open_tick = -1
        self._open_times_s: list[float] = []  # of the open window's packets
        # The faded packets of earlier intervals make a window older than its newest ones.
        self._lag_s = interval_s / math.expm1(min(interval_s / _FADE_S, 50))
        links = len(hold_s)
        self._faded = Moments(np.zeros(links, np.float32), np.zeros((links, preprocessor.width), np.float32))
        self._updated_s = np.full(links, -math.inf)

    @property
    def closes_in_s(self) -> float | None:
        return self._end_s(self._open_tick) - self._newest_s if self._open_times_s else None

    def _cut(self, links: list[int], times_s: list[float], flush: bool) -> Windows | None:
        if self._open_tick < 0 and times_s:
            self._origin_s, self._open_tick = min(times_s) - _CLOCK_SLACK_S, 0
        self._newest_s = max(times_s, default=self._newest_s)
        # A packet that comes after its window was flushed joins the next one.
        ticks = [
            max(int((time_s - self._origin_s) // self._interval_s), self._open_tick) for time_s in times_s
        ]
        times_of_tick = {self._open_tick: self._open_times_s} if self._open_times_s else {}
        for tick, time_s in zip(ticks, times_s, strict=True):
            times_of_tick.setdefault(tick, []).append(time_s)
        if not (closing := sorted(times_of_tick)):
            return None
        window_of_tick = {tick: index for index, tick in enumerate(closing)}
        if flush or len(times_of_tick[closing[-1]]) > _MOST_PACKETS_A_WINDOW:
            self._open_tick, self._open_times_s = closing[-1] + 1, []
        else:
            self._open_tick = closing.pop()
            self._open_times_s = times_of_tick[self._open_tick]
        window = [window_of_tick[tick] for tick in ticks]
        if not (moments := self._sum(window, len(closing), one_open=bool(self._open_times_s))):
            return None
        end_s = [self._end_s(tick) for tick in closing]
        for index, now_s in enumerate(end_s):
            self._add_faded(moments[index], now_s)
        age_s = [self._end_s(tick) - _mean(times_of_tick[tick]) + self._lag_s for tick in closing]
        return Windows(moments, np.array(end_s), age_s)

    def _end_s(self, tick: int) -> float:
        return self._origin_s + _CLOCK_SLACK_S + (tick + 1) * self._interval_s

    def _add_faded(self, window: Moments, now_s: float) -> None:
        """Add what remains of earlier windows to one window [link], in place."""
        silent_s, heard = now_s - self._updated_s, window.heard
        weights = np.where(heard, np.exp(-silent_s / _FADE_S), silent_s <= self._hold_s)
        self._updated_s[heard] = now_s
        remains = self._faded.weighted(weights.astype(np.float32))
        window.count += remains.count
        window.sums += remains.sums
        self._faded = window


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)
