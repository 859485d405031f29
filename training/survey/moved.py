"""A capture without the senders that have been moved since it was recorded."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import Batch


class WithoutSenders:
    def __init__(self, capture: Playable, senders: Collection[str]) -> None:
        """senders: in lower case."""
        self._capture, self._senders = capture, list(senders)

    @property
    def skipped(self) -> Counter[str]:
        return self._capture.skipped

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._capture:
            others = (packets[~np.isin(np.char.lower(packets.sender), self._senders)] for packets in batch)
            if heard := [packets for packets in others if len(packets)]:
                yield heard
