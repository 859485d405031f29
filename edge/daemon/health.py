"""The figures in a node's `stats`."""

import os
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from pathlib import Path

from edge.fix import Fix
from edge.mqtt.messages import Stats, wall_clock
from edge.stopwatch import Stopwatch, stage_times, times_of

_TIMESYNCD = Path("/run/systemd/timesync")
_MOST_LATENCIES = 1000


class Health:
    def __init__(self, node: str) -> None:
        self._node = node
        self._started_s = self.reported_s = time.monotonic()
        self.drops: Counter[str] = Counter()
        self.stopwatch = Stopwatch()
        self._latencies_s: deque[float] = deque(maxlen=_MOST_LATENCIES)
        self._hours: dict[int, Counter[bool]] = {}  # fixes in the last day, by whether they were unfamiliar
        self.fixes = 0

    def note(self, fixes: list[Fix], latency_s: float) -> None:
        """latency_s: from reading the packets that closed these windows to handing over their positions."""
        self.stopwatch.record(len(fixes))
        self.fixes += len(fixes)
        self._latencies_s.append(latency_s)
        hour = self._hours.setdefault(int(time.monotonic() // 3600), Counter())
        hour.update(fix.quality == "unfamiliar" for fix in fixes)

    def report(
        self,
        counts: Mapping[str, int],
        missing: Iterable[str],
        other_drops: Counter[str],
        events_waiting: int,
    ) -> Stats:
        """counts: of what came from each sender since the last report."""
        now_s = time.monotonic()
        elapsed_s, self.reported_s = now_s - self.reported_s, now_s
        self._hours = {hour: fixes for hour, fixes in self._hours.items() if hour > now_s // 3600 - 24}
        day = sum(self._hours.values(), Counter[bool]())
        rates = {sender: round(count / elapsed_s, 2) for sender, count in counts.items()}
        latency = times_of(self._latencies_s) if self._latencies_s else None
        records = self.stopwatch.take_records()
        self._latencies_s.clear()
        return Stats(
            node=self._node,
            time=wall_clock(),
            uptime_s=round(now_s - self._started_s, 1),
            packets_per_s=rates,
            missing_senders=list(missing),
            fixes=self.fixes,
            drops=self.drops + other_drops,
            events_waiting=events_waiting,
            latency_p50_ms=latency.p50_ms if latency else None,
            latency_p99_ms=latency.p99_ms if latency else None,
            stages=stage_times(records),
            total=times_of(map(sum, records)) if records else None,
            rss_mib=resident_mib(),
            unfamiliar_share=round(day[True] / day.total(), 4) if day else None,
            clock_synchronised=(_TIMESYNCD / "synchronized").exists() if _TIMESYNCD.exists() else None,
        )


def resident_mib() -> float | None:
    try:
        return round(
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20, 1
        )
    except OSError:
        return None
