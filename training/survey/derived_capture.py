"""Captures that are made from other captures, by joining or filtering their packets."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import Batch


@dataclass(frozen=True)
class DerivedCapture:
    sources: Sequence[Playable]
    read: Callable[[], Iterator[Batch]]  # goes through the sources from their start

    @property
    def skipped(self) -> Counter[str]:
        return sum((source.skipped for source in self.sources), Counter[str]())

    @property
    def separate_scans(self) -> bool:
        return any(source.separate_scans for source in self.sources)

    def __iter__(self) -> Iterator[Batch]:
        return self.read()


def without_senders(capture: Playable, senders: Collection[str]) -> Playable:
    """senders: in lower case."""

    def read() -> Iterator[Batch]:
        for batch in capture:
            others = (packets[~np.isin(np.char.lower(packets.sender), list(senders))] for packets in batch)
            if heard := [packets for packets in others if len(packets)]:
                yield heard

    return DerivedCapture([capture], read)
