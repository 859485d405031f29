"""A node's connection: its status, and the retained messages that the status vouches for."""

import threading
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode

from edge.daemon.connection import GOODBYE_S, Connection
from edge.daemon.settings import Settings


class Broker(Connection):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.node_topic)
        self._status_topic = f"{settings.node_topic}/status"
        self._retained: dict[str, str] = {}
        self._retained_lock = threading.Lock()
        self._greeting: int | None = None
        self._client.on_publish = self._on_publish
        self._client.will_set(self._status_topic, "offline", qos=1, retain=True)

    def retain(self, topic: str, payload: str) -> None:
        """QoS 1 and retained. Only the latest is kept, and it is sent again on every connection.

        An empty payload clears the topic, and is sent only once.
        """
        with self._retained_lock:
            self._retained[topic] = payload
            if self.connected.is_set():
                self._send_retained(topic)

    def _send_retained(self, topic: str) -> None:
        message = self._client.publish(topic, self._retained[topic], qos=1, retain=True)
        if not self._retained[topic] and message.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            del self._retained[topic]

    def close(self) -> None:
        if self.connected.is_set():
            # A clean disconnect discards the will. The broker acknowledges in order, so this waits for all.
            self._wait_for(self._client.publish(self._status_topic, "offline", qos=1, retain=True), GOODBYE_S)
        super().close()

    def _greet(self) -> None:
        # After this callback paho resends what the last connection left unacknowledged. Anything newer must
        # follow that, or a stale state would be the one retained; so all waits for this message's answer.
        with self._retained_lock:
            self._greeting = self._client.publish(*next(iter(self._retained.items())), qos=1, retain=True).mid

    def _on_publish(self, client: Client, _data: Any, message_id: int, *_: Any) -> None:
        if message_id == self._greeting:
            self._greeting = None
            with self._retained_lock:
                for topic in list(self._retained):
                    self._send_retained(topic)
                client.publish(self._status_topic, "online", qos=1, retain=True)
                self.connected.set()
