"""The locator: a daemon whose source is the broker."""

import math
import time
from pathlib import Path
from threading import Event

from edge.building.crowd import Crowd
from edge.building.inbox import Inbox
from edge.building.messages import MAX_MOMENTS_BYTES, moments_topic
from edge.daemon.backlog import MAX_LAG_S
from edge.daemon.messages import Stats
from edge.daemon.model_watch import ModelWatch
from edge.daemon.node import Node
from edge.daemon.publisher import Publisher
from edge.daemon.settings import SHARDS, Settings
from edge.model.file import Model, load_model
from firmware_bridge.errors import WavefixError

_PASS_S = 0.02  # at least, from one pass to the next, so that a crowd's fixes are made many at a time
_SWEEP_S = 0.5


def load_model_for_boards(path: Path) -> Model:
    model = load_model(path)
    if model.manifest.frontend not in ("tags", "csi") or model.manifest.waveform:
        raise WavefixError(
            f"{path}: boards send the moments of a card's CSI. Train on a survey that they recorded."
        )
    return model


class LocatorService(Node):
    def __init__(self, settings: Settings, models: ModelWatch, stop: Event) -> None:
        super().__init__(settings, models.model, stop)
        self._models, self._publisher = models, Publisher(settings, models.model, self._broker)
        self._crowd = self._new_crowd()
        self._inbox = Inbox(MAX_MOMENTS_BYTES, self._health.drops)
        self._missing: set[str] = set()
        self._passed_s = self._swept_s = -math.inf
        shards = ["+"] if len(settings.shards) == SHARDS else map(str, settings.shards)
        self._broker.listen([moments_topic(settings, shard=shard) for shard in shards], self._inbox.put)

    def _new_crowd(self) -> Crowd:
        return Crowd(self._settings, self._models.model, self._health.drops, self._health.stopwatch)

    def _step(self, longest_wait_s: float) -> bool:
        time.sleep(max(self._passed_s + _PASS_S - time.monotonic(), 0))
        arrivals = self._inbox.take(min(self._crowd.next_deadline_s - time.monotonic(), longest_wait_s))
        self._passed_s = now_s = time.monotonic()
        self._health.stopwatch.resume(0)
        fresh = [arrival for arrival in arrivals if now_s - arrival[2] <= MAX_LAG_S]
        self._health.drops["overload"] += len(arrivals) - len(fresh)
        closed = self._crowd.add(fresh, now_s)
        self._health.stopwatch.lap("decoding")
        first_arrival_s = min((each.arrived_s for _, each in closed), default=now_s)
        for named in self._crowd.fixes(closed):
            self._health.stopwatch.lap("tracking")
            self._publisher.send_fixes(named)
            fixes = [fix for _, fix in named]
            self._health.note(fixes, time.monotonic() - first_arrival_s)
            self._missing.update(board for fix in fixes for board in fix.missing)
            self._watchdog.feed()
        if now_s - self._swept_s >= _SWEEP_S:
            self._swept_s = now_s
            self._publisher.send_lost(self._crowd.forget_silent(now_s))
        self._publisher.send_waiting_events()
        if self._models.changed():
            earlier, self._crowd = self._crowd, self._new_crowd()
            self._crowd.take_over(earlier)
            self._publisher.model = self._models.model
            self._send_info(self._models.model)
        return True

    def _stats(self) -> Stats:
        """A board is missing if it sent nothing, although a tag was where it should have heard it."""
        counts, missing, self._missing = self._crowd.take_counts(), self._missing, set()
        silent = sorted(board for board in missing if not counts.get(board))
        return self._health.report(counts, silent, self._publisher.drops, self._publisher.events_waiting)

    def _finish(self) -> None:
        self._publisher.close()
