"""Reading a device or a replay, and knowing when a window has waited long enough for its last packets."""

import math
from collections import Counter

from edge.daemon.backlog import Backlog
from edge.daemon.settings import Settings
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

LATE_PACKETS_S = 0.05  # a window that no later packet has closed waits this long past its end


class Intake:
    def __init__(self, settings: Settings, source: Source, drops: Counter[str]) -> None:
        self.source, self._drops = source, drops
        self._backlog = None if settings.is_replay else Backlog()
        self.pace = settings.speed if settings.is_replay else 1.0

    def read(self, timeout_s: float) -> Batch:
        timeout_s = max(timeout_s, 0)
        if self._backlog:
            return self._backlog.read_fresh(self.source, timeout_s, self._drops)
        return self.source.read(timeout_s)

    def patience_s(self, closes_in_s: float | None) -> float:
        """Real time to wait for a window that ends so much capture time from now, if time is what ends it."""
        return math.inf if closes_in_s is None or not self.pace else closes_in_s / self.pace + LATE_PACKETS_S
