"""What the daemon reads from."""

from abc import ABC, abstractmethod
from collections import Counter

from firmware_bridge.packets import Batch
from firmware_bridge.screening import PacketScreen


class Source(ABC):
    finished = False  # only a file ever finishes

    @property
    def skipped(self) -> Counter[str]:
        """What was lost or could not be decoded so far, by reason."""
        return Counter()

    @property
    def screen(self) -> PacketScreen | None:
        """What its packets have passed, if they come from a card. It knows whose packets were left out."""
        return None

    @abstractmethod
    def read(self, timeout_s: float) -> Batch:
        """What has arrived, as soon as there is any; an empty batch at the latest after about `timeout_s`."""

    @abstractmethod
    def close(self) -> None: ...
