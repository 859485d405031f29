"""Reading a device or a replay, and knowing when a window has waited long enough for its last packets."""

import math
import resource
import time

from edge.clocks import MAX_LAG_S, Backlog
from edge.daemon.fault_log import FaultLog
from edge.daemon.health import Health
from edge.daemon.pacing import Pacing
from edge.settings import Settings
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, last_time_s

LATE_PACKETS_S = 0.05  # a window that no later packet has closed waits this long past its end
_ALERT_S = 0.0035  # before a window's last packet can be due; from then on, each packet is read as it comes
_FAULT_LOOK_S = 0.5  # between looks at what the source has left out


class Intake:
    def __init__(self, settings: Settings, source: Source, health: Health) -> None:
        self.source, self._health = source, health
        self._is_live = not settings.is_replay
        self._backlog, self._pacing = Backlog(), Pacing()
        self._lag_s = 0.0  # of the newest packet, when it was read
        self.pace = 1.0 if self._is_live else settings.speed
        self.fault_log, self._fault_look_s = FaultLog(settings.tags), 0.0

    def read(self, flush_s: float, longest_wait_s: float, packets_to_go: int | None = None) -> Batch:
        """flush_s: on the monotonic clock, when the patience for the open window ends.

        packets_to_go: how many more may close it, if a count is what closes it.
        """
        deadline_s = min(flush_s, time.monotonic() + longest_wait_s)
        alert_s = flush_s - LATE_PACKETS_S - self._lag_s - self._pacing.gap_s - _ALERT_S
        nap_s = min(self._pacing.next_read_s(packets_to_go), deadline_s, alert_s) - time.monotonic()
        if nap_s > 0:
            time.sleep(nap_s)
        started_work_s, timeout_s = time.thread_time(), max(deadline_s - time.monotonic(), 0)
        batch = self._read_fresh(timeout_s) if self._is_live else self.source.read(timeout_s)
        self._health.stopwatch.resume(time.thread_time() - started_work_s)
        self._log_faults()
        return batch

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
        self._lag_s = self._backlog.lag_s(newest_s, now_s, waited_s)
        self._pacing.note(batch, newest_s, now_s, self._lag_s)
        if self._lag_s > MAX_LAG_S:
            self._health.drops["overload"] += sum(map(len, batch))
            return []
        return batch

    def has_had_its_last(self, closes_in_s: float | None) -> bool:
        """Whether a window that ends so much capture time from now need not wait for another packet."""
        return self._is_live and closes_in_s is not None and self._pacing.expects_none_within(closes_in_s)

    def patience_s(self, closes_in_s: float | None) -> float:
        """Real time to wait for a window that ends so much capture time from now, if time is what ends it."""
        return math.inf if closes_in_s is None or not self.pace else closes_in_s / self.pace + LATE_PACKETS_S


def _sleeps() -> int:
    """How often this thread has given up the processor by itself."""
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
