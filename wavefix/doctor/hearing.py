"""Listening to a source for a moment, and keeping count."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from edge.preprocess.links import carries_signal
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, Layout, first_time_s, last_time_s

_READ_S = 0.1


@dataclass
class Sender:
    layouts: Counter[Layout] = field(default_factory=Counter)  # packets in each
    levels_dbm: list[float] = field(default_factory=list)

    @property
    def packets(self) -> int:
        return self.layouts.total()

    @property
    def level_dbm(self) -> float | None:
        return float(np.median(self.levels_dbm)) if self.levels_dbm else None


@dataclass
class Hearing:
    seconds: float = 0.0  # that rates are taken over
    senders: dict[str, Sender] = field(default_factory=lambda: defaultdict(Sender))
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def packets(self) -> int:
        return sum(sender.packets for sender in self.senders.values())

    def rate_hz(self, packets: int) -> float:
        return packets / self.seconds if self.seconds else 0.0

    def add(self, batch: Batch) -> None:
        for group in batch:
            packets = group[np.array(carries_signal(group))]
            self.skipped += Counter({"empty CSI": len(group) - len(packets)})
            for name, level_dbm in zip(packets.sender.tolist(), packets.rssi_dbm.tolist(), strict=True):
                self.senders[name].layouts[packets.layout] += 1
                if np.isfinite(level_dbm):
                    self.senders[name].levels_dbm.append(level_dbm)


def listen(source: Source, seconds: float, use: Callable[[Batch], None] | None) -> Hearing:
    """Waits `seconds` for the first packet, as a board may just have restarted, and as long again from then."""
    hearing, started_s = Hearing(), time.monotonic()
    first_s = None  # on the capture's clock
    while time.monotonic() < started_s + seconds and not source.finished:
        if isinstance(source, DeviceSource) and source.fault:
            break
        if batch := source.read(_READ_S):
            if first_s is None:
                first_s, started_s = first_time_s(batch), time.monotonic()
            hearing.seconds = last_time_s(batch) - first_s
            hearing.add(batch)
            if use:
                use(batch)
    if isinstance(source, DeviceSource):
        hearing.seconds = time.monotonic() - started_s
    hearing.skipped += source.skipped
    return hearing
