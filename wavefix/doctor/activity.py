"""Listening to a source for a few seconds, and counting each sender's packets."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, Layout, first_time_s, last_time_s

_READ_S = 0.1


@dataclass
class SenderActivity:
    layouts: Counter[Layout] = field(default_factory=Counter)  # packets in each
    levels_dbm: list[float] = field(default_factory=list)

    @property
    def packets(self) -> int:
        return self.layouts.total()

    @property
    def level_dbm(self) -> float | None:
        return float(np.median(self.levels_dbm)) if self.levels_dbm else None


@dataclass
class SourceActivity:
    seconds: float = 0.0  # the time over which rates are taken
    senders: dict[str, SenderActivity] = field(default_factory=lambda: defaultdict(SenderActivity))
    skipped: Counter[str] = field(default_factory=Counter)
    faults: dict[str, dict[str, int]] = field(default_factory=dict)  # packets left out, by reason and sender
    is_timed_by_host: bool = False

    @property
    def packets(self) -> int:
        return sum(sender.packets for sender in self.senders.values())

    def rate_hz(self, packets: int) -> float:
        return packets / self.seconds if self.seconds else 0.0

    def add(self, batch: Batch) -> None:
        for packets in batch:
            for name, level_dbm in zip(packets.sender.tolist(), packets.rssi_dbm.tolist(), strict=True):
                self.senders[name].layouts[packets.layout] += 1
                if np.isfinite(level_dbm):
                    self.senders[name].levels_dbm.append(level_dbm)

    def add_faults(self, faults: dict[str, dict[str, int]]) -> None:
        """Note the faults, and drop senders that were mostly faulty: a frozen one's first packets always pass."""
        self.faults = faults
        for name, left_out in sum(map(Counter, faults.values()), Counter[str]()).items():
            if name in self.senders and left_out >= self.senders[name].packets:
                del self.senders[name]


def listen(source: Source, seconds: float, use: Callable[[Batch], None] | None) -> SourceActivity:
    """Waits `seconds` for the first packet, as a board may just have restarted, and as long again from then."""
    activity, started_s = SourceActivity(), time.monotonic()
    first_s = None  # on the capture's clock
    while time.monotonic() < started_s + seconds and not source.finished:
        if isinstance(source, DeviceSource) and source.fault:
            break
        if batch := source.read(_READ_S):
            if first_s is None:
                first_s, started_s = first_time_s(batch), time.monotonic()
            activity.seconds = last_time_s(batch) - first_s
            activity.add(batch)
            if use:
                use(batch)
    if isinstance(source, DeviceSource):
        activity.seconds = time.monotonic() - started_s
        activity.is_timed_by_host = source.clock.is_stuck
    if source.screen:
        activity.add_faults(source.screen.senders_by_fault())
    activity.skipped += source.skipped
    return activity
