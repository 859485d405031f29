"""Stored packets handed to the daemon as a device would hand them over, but without the waiting."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, first_time_s, last_time_s

Reads = Iterator[tuple[Batch, float]]  # each with the seconds that decoding it took

_FLOOD_VALUES_PER_READ = 2**16  # of CSI: about what a full socket holds
_FLOOD_READS_PER_WINDOW = 10


class TimedReplay(Source):
    def __init__(self, reads: Reads, *, separate_scans: bool = False) -> None:
        self._reads, self.separate_scans = reads, separate_scans
        self.decoding_s = 0.0  # of the latest read

    def read(self, timeout_s: float) -> Batch:
        batch, self.decoding_s = next(self._reads)
        return batch

    def close(self) -> None:
        """Whoever opened the capture closes it."""


def window_by_window(source: Source, interval_s: float) -> Reads:
    """Of a looping file. Many windows are decoded at a time, so each is charged for its share of the packets."""
    decoding_s = 0.0
    while True:
        started_s = time.thread_time()
        batch = source.read(0)
        decoding_s += time.thread_time() - started_s
        ticks = [packets.time_s // interval_s for packets in batch]
        for tick in sorted({tick for own in ticks for tick in own.tolist()}):
            spans = [slice(*own.searchsorted([tick, tick + 1])) for own in ticks]
            window = [
                packets[span] for packets, span in zip(batch, spans, strict=True) if span.start < span.stop
            ]
            yield window, decoding_s * sum(map(len, window)) / sum(map(len, batch))
        if batch:
            decoding_s = 0.0


def repeated(batch: Batch, step_s: float) -> Reads:
    """The same packets for ever, in the first half of each step."""
    first_s = first_time_s(batch)
    span_s = last_time_s(batch) - first_s or 1
    offsets_s = [(packets.time_s - first_s) / span_s * step_s / 2 for packets in batch]
    for step in count():
        yield (
            [replace(each, time_s=step * step_s + own) for each, own in zip(batch, offsets_s, strict=True)],
            0.0,
        )


def flood(batch: Batch, interval_s: float) -> Reads:
    """Copies of these packets, in reads as large as those of a daemon that only just keeps up."""
    copies = math.ceil(_FLOOD_VALUES_PER_READ / sum(packets.csi.size for packets in batch))
    full = [packets[np.tile(np.arange(len(packets)), copies)] for packets in batch]
    spread = [replace(packets, time_s=np.linspace(0, 1, len(packets))) for packets in full]
    return repeated(spread, interval_s / _FLOOD_READS_PER_WINDOW)
