"""Stored events to the broker, in order and at least once."""

from collections import deque

from paho.mqtt.client import MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode

from edge.daemon.broker import Broker
from edge.daemon.event_store import EventStore
from edge.daemon.settings import BrokerSettings

_MOST_IN_FLIGHT = 200


class Outbox:
    def __init__(self, store: EventStore, broker: Broker, settings: BrokerSettings) -> None:
        self._store, self._broker, self._settings = store, broker, settings
        self._in_flight: deque[tuple[int, MQTTMessageInfo]] = deque()
        self._sent_through = 0

    def pump(self) -> None:
        """Forget what the broker has acknowledged, and send what is next. It never waits."""
        acknowledged = 0
        while self._in_flight and self._in_flight[0][1].is_published():
            acknowledged = self._in_flight.popleft()[0]
        if acknowledged:
            self._store.forget_through(acknowledged)
        if not len(self._store) or not self._broker.connected.is_set():
            return
        for number, target, payload in self._store.after(
            self._sent_through, _MOST_IN_FLIGHT - len(self._in_flight)
        ):
            message = self._broker.send_surely(f"{self._settings.topic_of_target(target)}/event", payload)
            if message.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
                break
            self._in_flight.append((number, message))
            self._sent_through = number
