"""A node's connection. It claims the node's name, and publishes its status and its retained messages."""

import logging
import math
import threading
import time
from itertools import islice
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.connection import GOODBYE_S, Connection, NameTakenError
from edge.mqtt.name_claim import TAKEN, WANTED, NameEnquiry, NameIs, claim_topic
from edge.mqtt.refusals import RETRY_S
from edge.settings import Settings

_NAME_KEPT_S = 10.0  # a name stays taken this long after its holder last answered, to let that one restart
_PROBATION_S = 4.0  # longer than a node that has been thrown off takes to come back
_RETRY_SOON_S = 0.2  # the next retry once a refused topic is accepted, since the others probably will be too
_MOST_RETRIED = 200  # refused retained messages at a time

log = logging.getLogger(__name__)


class Broker(Connection):
    """Only one node of a name publishes. A second one waits, unconnected, for as long as the first answers.

    Where the access rules keep the two from hearing each other, they throw each other off, since they share
    a client id. So after a connection that was cut short, the next must last a while before it is used.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.node_topic)
        self._settings, self._status_topic = settings, f"{settings.node_topic}/status"
        self._retained: dict[str, str] = {}
        self._retained_lock = threading.Lock()
        self._refused_retained: dict[str, None] = {}  # topics, in the order in which to try them again
        self._greeting: int | None = None
        self._greet_s, self._retry_s = math.inf, -math.inf
        self._taken_s = self._wanted_s = -math.inf  # when another node last had this name, and last wanted it
        self._may_hear_claims = True
        self.disk_had_failed = False  # as the broker's retained message said just before connecting
        self._client.message_callback_add(claim_topic(settings), self._on_claim)
        self._client.will_set(self._status_topic, "offline", qos=1, retain=True)

    @property
    def is_name_taken(self) -> bool:
        """Whether another node has this name, so that this one is waiting."""
        return time.monotonic() - self._taken_s < _NAME_KEPT_S

    @property
    def is_name_wanted(self) -> bool:
        """Whether another node is waiting for this one's name."""
        return time.monotonic() - self._wanted_s < _NAME_KEPT_S

    def retain(self, topic: str, payload: str) -> None:
        """Publish a retained message at QoS 1. Each topic's latest is sent again on every connection.

        An empty payload clears the topic, and is sent only once.
        """
        with self._retained_lock:
            self._retained[topic] = payload
            if self.connected.is_set():
                self._send_retained(topic)

    def close(self) -> None:
        if self.connected.is_set():
            # A clean disconnect discards the will. The broker acknowledges in order, so this waits for all.
            self.wait_for(self._client.publish(self._status_topic, "offline", qos=1, retain=True), GOODBYE_S)
        super().close()

    def _send_retained(self, topic: str) -> None:
        message = self._client.publish(topic, self._retained[topic], qos=1, retain=True)
        if not self._retained[topic] and message.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            del self._retained[topic]

    def _before_connecting(self) -> None:
        self._greeting, self._greet_s = None, math.inf
        enquiry = NameEnquiry(self._settings, self._log_in)
        name_is = enquiry.ask(even_if_offline=self._was_cut_short)
        self.disk_had_failed = enquiry.disk_had_failed
        self._may_hear_claims = name_is is not NameIs.UNREADABLE
        self._seems_awake = name_is is not NameIs.UNKNOWN
        if name_is is NameIs.TAKEN:
            self._taken_s = time.monotonic()
        if self.is_name_taken:
            raise NameTakenError(self._settings.name)

    def _on_claim(self, client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.payload != WANTED or message.retain:
            return
        client.publish(message.topic, TAKEN)
        if not self.is_name_wanted:
            log.warning(
                "Another node is called %s too. It publishes nothing while this one runs; give it its own `name`.",
                self._settings.name,
            )
        self._wanted_s = time.monotonic()

    def _on_accepted(self) -> None:
        if self._may_hear_claims:
            self._client.subscribe(claim_topic(self._settings))
        self._greet_s = time.monotonic() + _PROBATION_S * self._was_cut_short

    def _on_tick(self) -> None:
        super()._on_tick()
        now_s = time.monotonic()
        if now_s >= self._greet_s:
            self._greet()
        if self._refused_retained and now_s >= self._retry_s and self.connected.is_set():
            self._retry_s = now_s + RETRY_S
            self._retry_refused()

    def _greet(self) -> None:
        # paho first resends what the last connection left unacknowledged. Anything newer must follow that,
        # or a stale state would be the one retained; so all waits for this message's answer.
        self._greet_s = math.inf
        with self._retained_lock:
            self._greeting = self._client.publish(*next(iter(self._retained.items())), qos=1, retain=True).mid

    def _on_answer(self, message: MQTTMessage, reason: ReasonCode) -> None:
        super()._on_answer(message, reason)
        if message.retain and reason.is_failure:
            self._refused_retained.pop(message.topic, None)
            self._refused_retained[message.topic] = None
        elif message.topic in self._refused_retained:
            del self._refused_retained[message.topic]
            self._retry_s = min(self._retry_s, time.monotonic() + _RETRY_SOON_S)
        if message.mid == self._greeting:
            self._greeting = None
            with self._retained_lock:
                for topic in list(self._retained):
                    self._send_retained(topic)
                self._client.publish(self._status_topic, "online", qos=1, retain=True)
                self._become_ready()

    def _retry_refused(self) -> None:
        with self._retained_lock:
            for topic in list(islice(self._refused_retained, _MOST_RETRIED)):
                if topic == self._status_topic:
                    self._client.publish(topic, "online", qos=1, retain=True)
                elif topic in self._retained:
                    self._send_retained(topic)
                else:  # its target has been forgotten
                    del self._refused_retained[topic]
                    self.refusals.withdraw(topic)
