"""What a building's boards say on the broker, gathered for a few seconds."""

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
from firmware_bridge.screening import FAULT_MEANINGS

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
    faults: dict[str, int] = field(default_factory=dict)  # packets left out since it started, by reason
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
        connection.listen([*filters, moments_topic(settings)], self._take)

    def finish(self, seconds: float, *, or_when_all_have_reported: bool) -> dict[str, DiscoveredNode]:
        started_s = time.monotonic()
        while (waited_s := time.monotonic() - started_s) < seconds:
            with self._lock:
                awaited = any(node.is_online and node.stats is None for node in self._nodes.values())
            if or_when_all_have_reported and waited_s > _SHORTEST_S and not awaited:
                break
            time.sleep(0.1)
        with self._lock:
            self._is_over = True
        return dict(sorted(self._nodes.items()))

    def _take(self, topic: str, payload: bytes, retained: bool) -> None:
        name, kind, *rest = topic.removeprefix(self._prefix).split("/")
        with self._lock, suppress(ValueError, AttributeError):  # a node may publish anything at all
            if self._is_over or (name not in self._nodes and len(self._nodes) >= _MOST_NODES):
                return
            node = self._nodes[name]
            if kind == "status":
                node.status = "online" if payload == b"online" else "offline"
            elif kind == "info":  # loosely, since another version's is worth knowing too
                info = json.loads(payload)
                node.role, node.version, node.model = (
                    str(info[key])[:64] if info.get(key) else None for key in ("role", "version", "model")
                )
            elif kind == "stats" and not retained:
                node.stats = stats = Stats.model_validate_json(payload)
                node.clock_ahead_s = round(datetime.fromisoformat(stats.time).timestamp() - time.time(), 1)
                node.faults = {
                    reason: stats.drops[reason] for reason in FAULT_MEANINGS if stats.drops.get(reason)
                }
                node.tags.update(tag for tag, rate in stats.packets_per_s.items() if rate and node.is_board)
            elif not retained:
                node.tags.add(rest[-1])
                self._judge(name, node, payload)

    def _judge(self, name: str, node: DiscoveredNode, payload: bytes) -> None:
        node.windows += 1
        self._validator.window(name, payload if len(payload) <= MAX_MOMENTS_BYTES else None, time.monotonic())
        for key in self._refusals:
            if (reason := key.partition(": ")[0]) != "unknown board":  # which the names alone show
                node.refused[reason] += 1
        self._refusals.clear()
