"""A real daemon in its own process, fed at a steady rate, and heard through Mosquitto by its own subscriber."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from benchmarks.commands import memory_mib, on_cores, processor_s, started
from tests.commands import eventually
from tests.mosquitto import Mosquitto, Subscriber

_STATS_S = 2.0
_STATS = "wavefix/node/bench/stats"


@dataclass(frozen=True)
class Fed:
    sent_s: list[float]  # the Unix time at which each packet was sent
    seconds: float
    core_share: float


@dataclass(frozen=True)
class Daemon:
    pid: int
    heard: Subscriber

    def feed(self, send: Callable[[int], object], per_s: float, seconds: float) -> Fed:
        """`send` is given each packet's number when it is due, or as soon after as the last send allows."""
        sent_s: list[float] = []
        before_s, start_s = processor_s(self.pid), time.time()
        while (now_s := time.time()) < start_s + seconds:
            if (early_s := start_s + (len(sent_s) / per_s if per_s else seconds) - now_s) > 0:
                time.sleep(early_s)
            else:
                sent_s.append(now_s)
                send(len(sent_s) - 1)
        return Fed(sent_s, now_s - start_s, (processor_s(self.pid) - before_s) / (now_s - start_s))

    def next_stats(self) -> dict[str, Any]:
        earlier = len(self.heard.texts(_STATS))
        return json.loads(eventually(lambda: self.heard.texts(_STATS)[earlier:])[0])

    def received_s(self, topic_ending: str) -> list[float]:
        """The Unix times at which the subscriber received these messages."""
        messages = [each for each in list(self.heard.messages) if each["topic"].endswith(topic_ending)]
        return [datetime.fromisoformat(each["tst"].replace("Z", "")).timestamp() for each in messages]

    @property
    def peak_mib(self) -> float:
        return memory_mib(self.pid, "VmHWM")


@contextmanager
def running(
    scratch: Path, command: Sequence[object], stats_s: float = _STATS_S, **options: Any
) -> Iterator[Daemon]:
    """command: up to and including `run`'s model and source."""
    folder = Path(mkdtemp(dir=scratch))
    (folder / "wavefix.toml").write_text(f'name = "bench"\nstate_dir = "."\nstats_interval_s = {stats_s}\n')
    with on_cores(slice(1, None)):
        broker = Mosquitto(folder)
        heard = broker.subscribe()
    settings = ["--config", folder / "wavefix.toml", "--broker", broker.url]
    with broker, started([*command, *settings], **options) as process:
        eventually(lambda: "online" in heard.texts("wavefix/node/bench/status"), 60)
        yield Daemon(process.pid, heard)
