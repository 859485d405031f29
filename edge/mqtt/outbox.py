"""Sending stored events to the broker: each target's in order, and at least once."""

import time
from collections import deque
from itertools import islice

from paho.mqtt.client import MQTTMessageInfo

from edge.mqtt.broker import Broker
from edge.mqtt.client import has_failed, is_settled
from edge.mqtt.event_store import EventStore, StoredEvent
from edge.mqtt.refusals import RETRY_S
from edge.settings import BrokerSettings

_MOST_IN_FLIGHT = 200


class Outbox:
    """An event that the broker refuses is offered again now and then. Only its own target's events wait for it."""

    def __init__(self, store: EventStore, broker: Broker, settings: BrokerSettings) -> None:
        self._store, self._broker, self._settings = store, broker, settings
        self._in_flight: deque[tuple[StoredEvent, MQTTMessageInfo]] = deque()
        self._sent_through = 0
        self._refused: dict[str, StoredEvent] = {}  # by target, the oldest event that was refused
        self._retry_s = 0.0

    def pump(self) -> None:
        """Forget what the broker has accepted, and send what is next. It never waits."""
        self._take_answers()
        if not len(self._store) or not self._broker.connected.is_set():
            return
        if self._refused and not self._in_flight and time.monotonic() >= self._retry_s:
            self._retry_s = time.monotonic() + RETRY_S
            for event in list(islice(self._refused.values(), _MOST_IN_FLIGHT // 2)):
                self._refused[event.target] = self._refused.pop(event.target)  # to the back of the queue
                self._send(event)
        self._send_next()

    def _take_answers(self) -> None:
        accepted = []
        while self._in_flight and is_settled(self._in_flight[0][1]):
            event, message = self._in_flight.popleft()
            if has_failed(message):
                self._refused.setdefault(event.target, event)
                continue
            if self._refused.get(event.target) == event:
                # The rules have been mended: go back for the events that were passed over.
                del self._refused[event.target]
                self._sent_through, self._retry_s = min(self._sent_through, event.number), 0.0
            if event.target not in self._refused:
                accepted.append(event.number)
        if accepted:
            self._store.forget(accepted)

    def _send_next(self) -> None:
        while events := self._store.after(self._sent_through, _MOST_IN_FLIGHT - len(self._in_flight)):
            in_flight = {event.number for event, _ in self._in_flight}
            for event in events:
                is_due = event.target not in self._refused and event.number not in in_flight
                if is_due and not self._send(event):
                    return
                self._sent_through = event.number

    def _send(self, event: StoredEvent) -> bool:
        topic = f"{self._settings.topic_of_target(event.target)}/event"
        if (message := self._broker.send_surely(topic, event.payload)) is not None:
            self._in_flight.append((event, message))
        return message is not None
