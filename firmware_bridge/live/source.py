"""The interface that live devices and replayed files share."""

from abc import ABC, abstractmethod
from collections import Counter

from firmware_bridge.packets import Batch
from firmware_bridge.screening import PacketScreen


class Source(ABC):
    finished = False  # only a file ever finishes
    separate_scans = False  # true of a fingerprint table, whose scans are in no order
    # For a slow source of levels: the usual time between a sender's readings, and how long before its time a
    # reading may have been measured.
    reading_interval_s = reading_lag_s = 0.0

    @property
    def skipped(self) -> Counter[str]:
        """Counts of the records that were lost or undecodable so far, by reason."""
        return Counter()

    @property
    def screen(self) -> PacketScreen | None:
        """The screen that checks this source's CSI and knows whose packets it left out; None for IQ."""
        return None

    @abstractmethod
    def read(self, timeout_s: float) -> Batch:
        """Return packets as soon as there are any, or an empty batch after about `timeout_s`."""

    @abstractmethod
    def close(self) -> None: ...
