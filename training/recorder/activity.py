"""Link activity: each sender's packet rate and level over the last few seconds."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from firmware_bridge.packets import Batch

MOST_SENDERS_SHOWN = 24
_MEMORY_S = 3.0


@dataclass(frozen=True)
class SenderStatus:
    name: str
    packets: int  # in the latest recording
    rate_hz: float
    rssi_dbm: float | None
    expected: bool


class LinkActivity:
    def __init__(self, now_s: float, reading_interval_s: float = 0.0) -> None:
        """reading_interval_s: of a slow source, whose senders must stay on show between their readings."""
        self._memory_s = max(_MEMORY_S, 3 * reading_interval_s)
        self._started_s = self.heard_s = now_s
        self._recent: deque[tuple[float, list[str], list[float]]] = deque()  # arrival, senders, levels

    def add(self, batch: Batch, now_s: float) -> None:
        for packets in batch:
            self._recent.append((now_s, packets.sender.tolist(), packets.rssi_dbm.tolist()))
            self.heard_s = now_s
        while self._recent and self._recent[0][0] < now_s - self._memory_s:
            self._recent.popleft()

    def senders(
        self, now_s: float, counts: Mapping[str, int], expected: Collection[str]
    ) -> list[SenderStatus]:
        """The expected senders and the busiest others, sorted by name so that rows do not jump about."""
        levels_dbm: dict[str, list[float]] = defaultdict(list, {name: [] for name in [*expected, *counts]})
        for _, senders, levels in self._recent:
            for sender, level_dbm in zip(senders, levels, strict=True):
                levels_dbm[sender].append(level_dbm)
        shown = sorted(levels_dbm, key=lambda name: (name not in expected, -len(levels_dbm[name])))
        span_s = float(np.clip(now_s - self._started_s, 0.5, self._memory_s))
        statuses = []
        for name in sorted(shown[:MOST_SENDERS_SHOWN]):
            known = [level for level in levels_dbm[name] if np.isfinite(level)]
            rssi_dbm = round(float(np.median(known))) if known else None
            rate_hz = round(len(levels_dbm[name]) / span_s, 2)
            statuses.append(SenderStatus(name, counts.get(name, 0), rate_hz, rssi_dbm, name in expected))
        return statuses
