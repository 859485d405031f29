"""Publishing the positions, states and events of a node's targets."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from uuid import uuid4

from edge.fix import Fix
from edge.model.file import Model
from edge.mqtt import home_assistant
from edge.mqtt.broker import Broker
from edge.mqtt.event_store import EventStore, store_path
from edge.mqtt.messages import (
    Channel,
    Event,
    LinkChannel,
    Position,
    State,
    Summary,
    position_of,
    wall_clock,
)
from edge.mqtt.name_claim import DISK_FAILED, disk_topic
from edge.mqtt.omlox import omlox_message
from edge.mqtt.outbox import Outbox
from edge.settings import Settings
from edge.tracking.presence import Change, Presence

_LAST_EVENTS_S = 2.0


@dataclass
class _PublishedTarget:
    topic: str
    presence: Presence
    seq: int = 0
    summarised_s: float = -math.inf


class Publisher:
    def __init__(self, settings: Settings, model: Model, broker: Broker) -> None:
        self._settings, self.model, self._broker, self._version = settings, model, broker, version("wavefix")
        self._drops: Counter[str] = Counter()
        self._store = EventStore(store_path(settings), settings.name)
        self._outbox = Outbox(self._store, broker, settings)
        self._targets: dict[str, _PublishedTarget] = {}
        # An empty payload withdraws a device. Those of tags stay while the tags are away.
        for topic in self._store.announced():
            if not settings.home_assistant or not topic.startswith(
                f"{settings.home_assistant_prefix}/device/"
            ):
                broker.retain(topic, "")
        # Targets that the last run left present, as after a crash, or whose last events it could not send.
        absent = [*self._store.with_waiting_events(), *self._store.in_doubt]
        left_open = {name: Presence() for name in absent} | self._store.present()
        self._introduce({settings.name: Presence()} | left_open if settings.role == "receiver" else left_open)
        self._has_connected = self._said_disk_failed = False
        earlier = self._store.numbers()
        self._record_changes({name: target.presence.lose() for name, target in self._targets.items()})
        self._closing_events = self._store.numbers() - earlier

    @property
    def drops(self) -> Counter[str]:
        return self._drops + Counter({"event store full": self._store.dropped})

    @property
    def events_waiting(self) -> int:
        return len(self._store)

    def is_present(self, name: str) -> bool:
        return name in self._targets and self._targets[name].presence.present

    def send_fixes(self, fixes: Sequence[tuple[str, Fix]]) -> None:
        """Publish (target's name, fix) pairs. Their events are stored in one disk write, after all the positions."""
        if self._broker.is_name_taken:  # stored events would later pass for the other node's
            self._drops["position while another node had this name"] += len(fixes)
            return
        self._introduce({name: Presence() for name, _ in fixes if name not in self._targets})
        changed: dict[str, list[Change]] = {}
        for name, fix in fixes:
            target = self._targets[name]
            target.seq += 1
            self._send_position(target, position_of(fix, self.model, self._settings.name, target.seq, name))
            presence, floor = target.presence, target.presence.floor
            # A replay faster than life skips over silences that the monotonic clock never sees.
            changes = [*(presence.lose() if fix.after_loss else []), *presence.see(fix)]
            if changes or presence.floor != floor:
                changed.setdefault(name, []).extend(changes)
        self._send_changes(changed)

    def send_lost(self, names: Iterable[str]) -> None:
        self._send_changes(
            {name: self._targets[name].presence.lose() for name in names if self.is_present(name)}
        )

    def forget(self, names: Iterable[str]) -> None:
        """Drop these targets, and clear their retained state and their devices in Home Assistant.

        One that is still present is lost first. Events that wait for the broker are kept.
        """
        known = [name for name in dict.fromkeys(names) if name in self._targets]
        self.send_lost(known)
        for name in known:
            self._broker.retain(f"{self._targets.pop(name).topic}/state", "")
        if known and self._settings.home_assistant:
            topics = [home_assistant.discovery_topic(self._settings, name) for name in known]
            for topic in topics:
                self._broker.retain(topic, "")
            self._store.forget_announced(topics)

    def send_channel(
        self, links: list[LinkChannel], separated: list[list[tuple[float, float]]] | None
    ) -> None:
        name = self._settings.name
        target = self._targets[name]
        channel = Channel(target=name, time=wall_clock(), seq=target.seq, links=links, separated=separated)
        self._broker.send_fresh(f"{target.topic}/channel", channel.to_json())

    def send_waiting_events(self) -> None:
        if not self._has_connected:
            if not self._broker.connected.is_set():
                return
            self._has_connected, self._said_disk_failed = True, self._broker.disk_had_failed
            if self._said_disk_failed:
                # The last run went on without its disk, so the zones stored there were left long ago.
                self._store.forget(sorted(self._closing_events))
        self._report_the_disk()
        self._outbox.pump()

    def _report_the_disk(self) -> None:
        """Keep the disk's failure in a retained message, since a read-only disk cannot record that itself."""
        if (has_failed := not self._store.is_on_disk) != self._said_disk_failed:
            self._said_disk_failed = has_failed
            self._broker.retain(disk_topic(self._settings), DISK_FAILED if has_failed else "")

    def close(self) -> None:
        self.send_lost(self._targets)
        waiting, deadline_s = math.inf, math.inf
        while len(self._store) and self._broker.connected.is_set() and time.monotonic() < deadline_s:
            if len(self._store) < waiting:  # thousands of tags take a while, so only a stall ends the wait
                waiting, deadline_s = len(self._store), time.monotonic() + _LAST_EVENTS_S
            time.sleep(0.005)
            self.send_waiting_events()
        self._store.close()

    def _introduce(self, presences: dict[str, Presence]) -> None:
        settings, topics = self._settings, []
        for name, presence in presences.items():
            self._targets[name] = _PublishedTarget(settings.topic_of_target(name), presence)
            if settings.home_assistant:  # retained, so that Home Assistant finds it whenever it starts
                topics.append(home_assistant.discovery_topic(settings, name))
                self._broker.retain(
                    topics[-1], home_assistant.discovery_payload(settings, name, self._version)
                )
        if topics:
            self._store.note_announced(topics)

    def _send_position(self, target: _PublishedTarget, position: Position) -> None:
        settings, broker = self._settings, self._broker
        if not broker.send_fresh(f"{target.topic}/position", position.to_json(), wait=settings.is_lossless):
            self._drops["position while the broker was away"] += 1
        if position.quality == "unfamiliar":
            return  # omlox and Home Assistant cannot mark a position as untrusted
        if settings.omlox_zone:
            broker.send_fresh(*omlox_message(settings, position), wait=settings.is_lossless)
        if (
            settings.home_assistant
            and time.monotonic() - target.summarised_s >= home_assistant.SUMMARY_INTERVAL_S
        ):
            summary = Summary(x=round(position.x, 1), y=round(position.y, 1))
            if broker.send_fresh(f"{target.topic}/summary", summary.to_json()):
                target.summarised_s = time.monotonic()

    def _send_changes(self, changed: dict[str, list[Change]]) -> None:
        if changed:
            self._record_changes(changed)
            self.send_waiting_events()  # after the states, so that once an event is acknowledged, its state is too

    def _record_changes(self, changed: dict[str, list[Change]]) -> None:
        """Send these targets' states, and store the events that led to them."""
        now, presences = wall_clock(), {name: self._targets[name].presence for name in changed}
        events = [
            (name, Event(type=kind, target=name, zone=zone, floor=floor, time=now, id=str(uuid4())).to_json())
            for name, changes in changed.items()
            for kind, zone, floor in changes
        ]
        if events:
            self._store.record(events, presences)
        for name, presence in presences.items():
            state = State(target=name, node=self._settings.name, since=now, **vars(presence))
            self._broker.retain(f"{self._targets[name].topic}/state", state.to_json())
