"""Cutting a stream of packets into the windows that give one fix each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.features.moments import Moments
from edge.features.preprocessor import Heard, Preprocessor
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
    age_s: Sequence[float] = ()  # of tracked ones: how long before the end their packets came, on average


class Windower(ABC):
    """Lets packets wait, so that numpy is called per window and not per packet."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.preprocessor = preprocessor
        self._waiting: list[Heard] = []
        self._window: list[int] = []  # of each waiting packet; the open one is 0
        self._begun: Moments | None = None  # [link]: the open window's packets that have been summed

    @property
    def closes_in_s(self) -> float | None:
        """Capture time from the newest packet to the end of the open window, if one is open and time ends it."""
        return None

    @property
    def packets_to_go(self) -> int | None:
        """The fewest that could close the open window, if a count closes it."""
        return None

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

    def _select(self, batch: Batch) -> tuple[list[int], list[float]]:
        """The link and the time of each usable packet."""
        links: list[int] = []
        time_s: list[float] = []
        for heard in self.preprocessor.select(batch):
            self._waiting.append(heard)
            links += heard.link
            time_s += heard.packets.time_s.tolist()
        return links, time_s

    def _place(self, window: Iterable[int], closing: int, *, one_open: bool) -> Moments | None:
        """Put the packets just selected in their `window` [packet], and give the first `closing` windows."""
        self._window += window
        if not closing and len(self._window) <= _MOST_WAITING_PACKETS:
            return None
        moments = self.preprocessor.sum_windows(self._waiting, self._window, closing + one_open)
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
        self._packets = packets
        self._sender_of_link = preprocessor.table.sender_of_link.tolist()
        self._counts = [0] * len(preprocessor.table.senders)  # in the open window
        self._closed_any, self._newest_s = False, -math.inf

    @property
    def packets_to_go(self) -> int:
        return self._packets - max(self._counts)

    def add(self, batch: Batch) -> Windows | None:
        links, time_s = self._select(batch)
        window, counts, sender_of_link = [0] * len(links), self._counts, self._sender_of_link
        end_s: list[float] = []
        for packet in sorted(range(len(links)), key=time_s.__getitem__):
            window[packet], self._newest_s = len(end_s), time_s[packet]
            counts[sender := sender_of_link[links[packet]]] += 1
            if counts[sender] == self._packets:
                end_s.append(self._newest_s)
                counts[:], self._closed_any = [0] * len(counts), True
        return self._close(window, end_s)

    def flush(self) -> Windows | None:
        if self._closed_any or not any(self._counts):
            return None
        self._counts, self._closed_any = [0] * len(self._counts), True
        return self._close([], [self._newest_s])

    def _close(self, window: list[int], end_s: list[float]) -> Windows | None:
        moments = self._place(window, len(end_s), one_open=any(self._counts))
        return Windows(moments, np.array(end_s)) if moments else None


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
        self._open_times_s: list[float] = []  # of the open window's packets
        # The faded packets of earlier intervals make a window older than its newest ones.
        self._lag_s = interval_s / math.expm1(min(interval_s / _FADE_S, 50))
        links = len(hold_s)
        self._faded = Moments(np.zeros(links, np.float32), np.zeros((links, preprocessor.width), np.float32))
        self._updated_s = [-math.inf] * links

    @property
    def closes_in_s(self) -> float | None:
        return self._end_s(self._open_tick) - self._newest_s if self._open_times_s else None

    def add(self, batch: Batch) -> Windows | None:
        _, time_s = self._select(batch)
        if not time_s:
            return None
        if self._open_tick < 0:
            self._origin_s, self._open_tick = min(time_s) - _CLOCK_SLACK_S, 0
        self._newest_s = max(time_s)
        origin_s, interval_s, open_tick = self._origin_s, self._interval_s, self._open_tick
        # A packet that comes after its window was flushed joins the next one.
        ticks = [max(int((came_s - origin_s) // interval_s), open_tick) for came_s in time_s]
        used = sorted({open_tick, *ticks} if self._open_times_s else set(ticks))
        window = {tick: index for index, tick in enumerate(used)}
        self._open_tick = used.pop()
        windows = self._close(time_s, [window[tick] for tick in ticks], used)
        return self.flush() if not windows and len(self._open_times_s) > _MOST_PACKETS_A_WINDOW else windows

    def flush(self) -> Windows | None:
        if not self._open_times_s:
            return None
        self._open_tick += 1
        return self._close([], [], [self._open_tick - 1])

    def _end_s(self, tick: int) -> float:
        return self._origin_s + _CLOCK_SLACK_S + (tick + 1) * self._interval_s

    def _close(self, time_s: list[float], window: list[int], ticks: list[int]) -> Windows | None:
        end_s = [self._end_s(tick) for tick in ticks]
        times_s = [self._open_times_s] + [[] for _ in ticks]
        for index, came_s in zip(window, time_s, strict=True):
            times_s[index].append(came_s)
        self._open_times_s = times_s.pop()
        if not (moments := self._place(window, len(ticks), one_open=bool(self._open_times_s))):
            return None
        for index, now_s in enumerate(end_s):
            self._add_faded(moments.count[index], moments.sums[index], now_s)
        age_s = [
            now_s - sum(each) / len(each) + self._lag_s for now_s, each in zip(end_s, times_s, strict=True)
        ]
        return Windows(moments, np.array(end_s), age_s)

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
