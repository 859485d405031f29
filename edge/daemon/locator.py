"""The locator: a daemon whose source is the broker."""

import math
import time
from collections import Counter
from threading import Event

from edge.building.inbox import Arrival, Inbox
from edge.building.messages import MAX_MOMENTS_BYTES, moments_topic
from edge.building.multi_target import MultiTargetLocator
from edge.clocks import MAX_LAG_S
from edge.daemon.locating_node import LocatingNode
from edge.daemon.model_keeper import ModelKeeper
from edge.fix import Fix
from edge.model.file import Model
from edge.mqtt.messages import Stats
from edge.settings import SHARDS, Settings

_PASS_S = 0.02  # at least, from one pass to the next, so that a crowd's fixes are made many at a time
_SWEEP_S = 0.5


class LocatorNode(LocatingNode[MultiTargetLocator]):
    def __init__(self, settings: Settings, models: ModelKeeper, stop: Event) -> None:
        super().__init__(settings, models, stop)
        self._missing: set[str] = set()
        self._passed_s = self._swept_s = -math.inf
        self._subscribe()

    def _subscribe(self) -> None:
        settings, self._inbox = self._settings, Inbox(MAX_MOMENTS_BYTES, self._health.drops)
        shards = ["+"] if len(settings.shards) == SHARDS else map(str, settings.shards)
        self._broker.listen([moments_topic(settings, shard=shard) for shard in shards], self._inbox.put)

    def _take(self, timeout_s: float) -> list[Arrival]:
        return self._inbox.take(timeout_s)

    def _new_pipeline(self, earlier: MultiTargetLocator | None) -> MultiTargetLocator:
        crowd = MultiTargetLocator(
            self._settings, self._models.model, self._health.drops, self._health.stopwatch.timed
        )
        if earlier:
            crowd.take_over(earlier)
        return crowd

    def _pipeline_for(self, model: Model) -> MultiTargetLocator:
        return MultiTargetLocator(self._settings, model, Counter())

    def _step(self, longest_wait_s: float) -> bool:
        time.sleep(max(self._passed_s + _PASS_S - time.monotonic(), 0))
        arrivals = self._take(min(self._pipeline.next_deadline_s - time.monotonic(), longest_wait_s))
        self._passed_s = now_s = time.monotonic()
        fresh = [arrival for arrival in arrivals if now_s - arrival[2] <= MAX_LAG_S]
        self._health.drops["overload"] += len(arrivals) - len(fresh)
        closed = self._health.stopwatch.timed("decoding", self._pipeline.add)(fresh, now_s)
        self._publisher.forget(self._pipeline.take_evicted())
        published: list[Fix] = []
        first_arrival_s = min((each.arrived_s for _, each in closed), default=now_s)
        for named in self._pipeline.fixes(closed):
            self._send_fixes(named)
            fixes = [fix for _, fix in named]
            self._health.note(fixes, time.monotonic() - first_arrival_s)
            self._missing.update(board for fix in fixes for board in fix.missing)
            published += fixes
            self._watchdog.feed()
        if now_s - self._swept_s >= _SWEEP_S:
            self._swept_s = now_s
            self._publisher.send_lost(self._pipeline.forget_silent(now_s))
        self._publisher.send_waiting_events()
        rival = self._rival_pipeline
        tried = [fix for named in rival.fixes(rival.add(fresh, now_s)) for _, fix in named] if rival else []
        self._update_models(published, tried)
        return True

    def _stats(self) -> Stats:
        counts = self._pipeline.take_counts()
        missing, self._missing = self._missing_boards(counts), set()
        return self._health.report(counts, missing, self._publisher.drops, self._publisher.events_waiting)

    def _missing_boards(self, counts: dict[str, int]) -> list[str]:
        """A board is missing if it sent nothing usable, although a tag was where it should have heard it.

        While no board sends anything usable, and no sleeping tag explains that, all of them are missing.
        """
        missing = self._missing
        if not any(counts.values()) and not self._pipeline.has_sleeping_tags:
            missing = set(counts)
        return sorted(board for board in missing if not counts.get(board))

    def _finish(self) -> None:
        self._publisher.close()
