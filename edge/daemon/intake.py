"""Reading a device or a replay, and knowing when a window has waited long enough for its last packets."""

import math
import resource
import time

from edge.clocks import MAX_LAG_S, Backlog
from edge.daemon.fault_log import FaultLog
from edge.daemon.health import Health
from edge.settings import Settings
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, last_time_s

LATE_PACKETS_S = 0.05  # a window that no later packet has closed waits this long past its end
_FAULT_LOOK_S = 0.5  # between looks at what the source has left out
_LONGEST_GATHERING_S = 0.04
_VALUES_PER_READ = 7168  # of CSI; the datagrams that carry them fit a socket's default buffer


class Intake:
    def __init__(self, settings: Settings, source: Source, health: Health) -> None:
        self.source, self._health = source, health
        self._is_live, self._backlog = not settings.is_replay, Backlog()
        self.pace = 1.0 if self._is_live else settings.speed
        self.fault_log, self._fault_look_s = FaultLog(settings.tags), 0.0
        self._newest_s = -math.inf  # on the device's clock
        self._read_s = self._next_read_s = -math.inf  # on the monotonic clock

    def read(self, flush_s: float, longest_wait_s: float) -> Batch:
        """flush_s: on the monotonic clock, when the wait for the open window's last packets ends."""
        deadline_s = min(flush_s, time.monotonic() + longest_wait_s)
        # Packets do not gather past the window's end, since the next one closes it.
        if (nap_s := min(self._next_read_s, deadline_s, flush_s - LATE_PACKETS_S) - time.monotonic()) > 0:
            time.sleep(nap_s)
        started_work_s, timeout_s = time.thread_time(), max(deadline_s - time.monotonic(), 0)
        batch = self._read_fresh(timeout_s) if self._is_live else self.source.read(timeout_s)
        self._health.stopwatch.add("decoding", time.thread_time() - started_work_s)
        self._log_faults()
        return batch

    def patience_s(self, closes_in_s: float | None) -> float:
        """Real time to wait for a window that ends so much capture time from now, if time is what ends it."""
        return math.inf if closes_in_s is None or not self.pace else closes_in_s / self.pace + LATE_PACKETS_S

    def _log_faults(self) -> None:
        now_s = time.monotonic()
        if (now_s >= self._fault_look_s or self.source.finished) and (screen := self.source.screen):
            self._fault_look_s = now_s + _FAULT_LOOK_S
            self.fault_log.look_at(screen, now_s)

    def _read_fresh(self, timeout_s: float) -> Batch:
        started_s, started_work_s, sleeps = time.monotonic(), time.thread_time(), _sleeps()
        if not (batch := self.source.read(timeout_s)):
            return batch
        now_s, newest_s = time.monotonic(), last_time_s(batch)
        # Time that another process took from this one is no sign of an empty queue.
        waited_s = now_s - started_s - (time.thread_time() - started_work_s) if _sleeps() > sleeps else 0
        lag_s = self._backlog.lag_s(newest_s, now_s, waited_s)
        # Counted from the packet's arrival, so that a read which left some waiting is followed at once.
        self._next_read_s = (
            now_s - lag_s + gathering_s(batch, min(newest_s - self._newest_s, now_s - self._read_s))
        )
        self._newest_s, self._read_s = newest_s, now_s
        if lag_s > MAX_LAG_S:
            self._health.drops["overload"] += sum(map(len, batch))
            return []
        return batch


def gathering_s(batch: Batch, took_s: float) -> float:
    """How long to let packets gather, after a batch that took so long to come. Forty decode nearly as fast as one."""
    if took_s / sum(map(len, batch)) > _LONGEST_GATHERING_S / 2:  # too slow for two packets to gather
        return 0.0
    return min(took_s * _VALUES_PER_READ / sum(packets.csi.size for packets in batch), _LONGEST_GATHERING_S)


def _sleeps() -> int:
    """How often this thread has given up the processor by itself."""
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
