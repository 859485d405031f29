"""What all decoders have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.packets import Batch


class Decoder(ABC):
    """Turns a device's byte stream, cut anywhere, into packets. Damage is counted and skipped."""

    format: ClassVar[str]

    def __init__(self) -> None:
        self.records = 0  # whole records that carry CSI
        self.skipped: Counter[str] = Counter()  # by reason

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool:
        """Whether a file that starts with these bytes is in this format."""

    @abstractmethod
    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        """Decode what is complete and keep the rest. With `final`, no record continues past `data`."""

    def skip(self, reason: str, records: NDArray[np.bool_]) -> None:
        """Count the records that are marked, if there are any."""
        if count := int(np.count_nonzero(records)):
            self.skipped[reason] += count
