"""Discovery of a building's boards and locators, by listening to the broker for a few seconds."""

import json
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import Lock

from edge.building.messages import MAX_MOMENTS_BYTES, moments_topic
from edge.building.validation import WindowValidator
from edge.model.file import Model
from edge.mqtt.connection import Connection
from edge.mqtt.messages import Stats
from edge.settings import PartialSettings
from wavefix.polling import wait_until

_MOST_NODES = 10_000
_SHORTEST_S = 3.0


@dataclass
class DiscoveredNode:
    status: str | None = None
    role: str | None = None
    version: str | None = None
    model: str | None = None
    tags: set[str] = field(default_factory=set)
    windows: int = 0
    refused: Counter[str] = field(default_factory=Counter)  # windows, by the locator's reason
    clock_ahead_s: float | None = None  # of this machine's
    stats: Stats | None = None  # the latest

    @property
    def is_online(self) -> bool:
        return self.status != "offline" if self.status else bool(self.windows)

    @property
    def is_board(self) -> bool:
        return self.role == "board" or bool(self.windows)


class NodeDiscovery:
    """Judges each window with the locator's own checks."""

    def __init__(self, connection: Connection, settings: PartialSettings, model: Model | None) -> None:
        self._prefix = f"{settings.base_topic}/node/"
        self._refusals: Counter[str] = Counter()
        self._validator = WindowValidator(
            model.manifest.links if model else [], settings.aliases, self._refusals
        )
        self._nodes: dict[str, DiscoveredNode] = defaultdict(DiscoveredNode)
        self._lock, self._is_over = Lock(), False
        filters = [f"{self._prefix}+/{kind}" for kind in ("status", "info", "stats")]
        connection.listen([*filters, moments_topic(settings)], self._receive)

    def finish(self, seconds: float, *, or_when_all_have_reported: bool) -> dict[str, DiscoveredNode]:
        earliest_end_s = time.monotonic() + (_SHORTEST_S if or_when_all_have_reported else seconds)
        wait_until(lambda: time.monotonic() > earliest_end_s and self._all_have_reported(), seconds)
        with self._lock:
            self._is_over = True
        return dict(sorted(self._nodes.items()))

    def _all_have_reported(self) -> bool:
        with self._lock:
            return all(node.stats for node in self._nodes.values() if node.is_online)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        name, kind, *rest = topic.removeprefix(self._prefix).split("/")
        with self._lock, suppress(ValueError, AttributeError):  # a node may publish anything at all
            if self._is_over or (name not in self._nodes and len(self._nodes) >= _MOST_NODES):
                return
            node = self._nodes[name]
            if kind == "status":
                node.status = "online" if payload == b"online" else "offline"
            elif kind == "info":  # parsed loosely, so that another version's is read too
                info = json.loads(payload)
                node.role, node.version, node.model = (
                    str(info[key])[:64] if info.get(key) else None for key in ("role", "version", "model")
                )
            elif kind == "stats" and not retained:
                node.stats = stats = Stats.model_validate_json(payload)
                node.clock_ahead_s = round(datetime.fromisoformat(stats.time).timestamp() - time.time(), 1)
                node.tags.update(tag for tag, rate in stats.packets_per_s.items() if rate and node.is_board)
            elif not retained:
                node.tags.add(rest[-1])
                self._judge(name, node, payload)

    def _judge(self, name: str, node: DiscoveredNode, payload: bytes) -> None:
        node.windows += 1
        self._validator.window(name, payload if len(payload) <= MAX_MOMENTS_BYTES else None, time.monotonic())
        for key in self._refusals:
            if (reason := key.partition(": ")[0]) != "unknown board":  # `check_boards` reports those by name
                node.refused[reason] += 1
        self._refusals.clear()
