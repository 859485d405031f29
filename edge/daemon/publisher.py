"""One node's topics."""

import math
import time
from collections import Counter
from contextlib import ExitStack, closing
from importlib.metadata import version
from uuid import uuid4

from edge.daemon import home_assistant
from edge.daemon.broker import Broker
from edge.daemon.event_store import EventStore, store_path
from edge.daemon.messages import (
    Channel,
    Event,
    LinkChannel,
    State,
    Stats,
    Summary,
    info_of,
    position_of,
    wall_clock,
)
from edge.daemon.omlox import omlox_message
from edge.daemon.outbox import Outbox
from edge.daemon.settings import Settings
from edge.fix import Fix
from edge.model.file import Model
from edge.tracking.presence import Change

_LAST_EVENTS_S = 2.0


class Publisher:
    def __init__(self, settings: Settings, model: Model) -> None:
        self._settings, self._model, self._version = settings, model, version("wavefix")
        self._lossless = settings.is_replay and settings.speed == 0
        self._seq, self._summarised_s = 0, -math.inf
        self._drops: Counter[str] = Counter()
        with ExitStack() as on_failure:
            self.store = on_failure.enter_context(closing(EventStore(store_path(settings))))
            self.presence = self.store.presence
            self._record(self.presence.lose())  # what a crash or a power cut left open
            self.broker = Broker(settings, dict([self._info(), self._state()]) | self._discovery())
            on_failure.pop_all()
        self._outbox = Outbox(self.store, self.broker, f"{settings.target_topic}/event")

    @property
    def drops(self) -> Counter[str]:
        return self._drops + Counter({"event store full": self.store.dropped})

    def use_model(self, model: Model) -> None:
        self._model = model
        self.broker.retain(*self._info())

    def send_fix(self, fix: Fix) -> None:
        settings = self._settings
        self._seq += 1
        position = position_of(fix, self._model, settings.name, self._seq)
        if not self.broker.send_fresh(
            f"{settings.target_topic}/position", position.to_json(), wait=self._lossless
        ):
            self._drops["position while the broker was away"] += 1
        self._send_changes(self.presence.see(fix))
        if fix.quality == "unfamiliar":  # the consumers below have no notion of a position not to be trusted
            return
        if settings.omlox_zone:
            self.broker.send_fresh(*omlox_message(settings, position), wait=self._lossless)
        if (
            settings.home_assistant
            and time.monotonic() - self._summarised_s >= home_assistant.SUMMARY_INTERVAL_S
        ):
            summary = Summary(x=round(fix.x_m, 1), y=round(fix.y_m, 1))
            if self.broker.send_fresh(f"{settings.target_topic}/summary", summary.to_json()):
                self._summarised_s = time.monotonic()

    def send_channel(
        self, links: list[LinkChannel], separated: list[list[tuple[float, float]]] | None
    ) -> None:
        channel = Channel(
            target=self._settings.name, time=wall_clock(), seq=self._seq, links=links, separated=separated
        )
        self.broker.send_fresh(f"{self._settings.target_topic}/channel", channel.to_json())

    def send_stats(self, stats: Stats) -> None:
        self.broker.send_fresh(f"{self._settings.node_topic}/stats", stats.to_json())

    def send_lost(self) -> None:
        self._send_changes(self.presence.lose())

    def send_waiting_events(self) -> None:
        self._outbox.pump()

    def close(self) -> None:
        self.send_lost()
        deadline_s = time.monotonic() + _LAST_EVENTS_S
        while len(self.store) and self.broker.connected.is_set() and time.monotonic() < deadline_s:
            time.sleep(0.005)
            self._outbox.pump()
        self.broker.close()
        self.store.close()

    def _send_changes(self, changes: list[Change]) -> None:
        if changes:
            self._record(changes)
            self._outbox.pump()
            self.broker.retain(*self._state())

    def _record(self, changes: list[Change]) -> None:
        if changes:
            name = self._settings.name
            events = [
                Event(type=kind, target=name, zone=zone, time=wall_clock(), id=str(uuid4()))
                for kind, zone in changes
            ]
            self.store.record([event.to_json() for event in events], self.presence)

    def _state(self) -> tuple[str, str]:
        name, presence = self._settings.name, self.presence
        state = State(
            target=name, node=name, present=presence.present, zone=presence.zone, since=wall_clock()
        )
        return f"{self._settings.target_topic}/state", state.to_json()

    def _info(self) -> tuple[str, str]:
        return f"{self._settings.node_topic}/info", info_of(
            self._model, self._settings.name, self._version
        ).to_json()

    def _discovery(self) -> dict[str, str]:
        """Retained, so that Home Assistant finds it whenever it starts. An empty payload withdraws the device."""
        announced = self.store.fact("home_assistant")
        messages = {announced: ""} if announced else {}
        if self._settings.home_assistant:
            topic = home_assistant.discovery_topic(self._settings)
            messages[topic] = home_assistant.discovery_payload(self._settings, self._version)
            self.store.set_fact("home_assistant", topic)
        return messages
