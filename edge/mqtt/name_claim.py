"""Finding out whether a running node already has a name, before connecting under that name would throw it off.

A status of `online` proves nothing, since it outlives a power cut. So the newcomer also publishes `wanted` on
node/NAME/claim, and a node that is connected under that name answers `taken` there.

The same enquiry reads node/NAME/disk, where the name's last run said whether it could write its events to disk.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.client import send_at_once
from edge.settings import Settings, broker_address

WANTED, TAKEN = b"wanted", b"taken"
DISK_FAILED = "failed"
_BROKER_PATIENCE_S = 2.0
_HOLDER_PATIENCE_S = 1.0


class NameIs(Enum):
    TAKEN = auto()
    FREE = auto()  # as far as could be found out
    UNKNOWN = auto()  # the broker did not let the enquiry in, or was too slow
    UNREADABLE = auto()  # the broker does not let this user subscribe to the node's topics


def claim_topic(settings: Settings) -> str:
    return f"{settings.node_topic}/claim"


def disk_topic(settings: Settings) -> str:
    return f"{settings.node_topic}/disk"


class NameEnquiry:
    """One short connection, with no will and under a client id that the broker picks."""

    def __init__(self, settings: Settings, log_in: Callable[[Client], None]) -> None:
        self._settings = settings
        self._payloads: set[bytes] = set()
        self._grants: list[bool] = []
        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_message, client.on_subscribe = self._on_message, self._on_subscribe
        client.on_socket_open = send_at_once
        log_in(client)

    @property
    def disk_had_failed(self) -> bool:
        """Whether this name's last run reported a failed disk. Valid after `ask`."""
        return DISK_FAILED.encode() in self._payloads

    def ask(self, *, even_if_offline: bool) -> NameIs:
        """Find out whether the name is taken, which may block for seconds. The main connection reports failures."""
        try:
            self._client.connect(*broker_address(self._settings.broker))
            return self._ask(even_if_offline)
        except OSError:
            return NameIs.UNKNOWN
        finally:
            with suppress(OSError):
                self._client.disconnect()

    def _ask(self, even_if_offline: bool) -> NameIs:
        client, claim = self._client, claim_topic(self._settings)
        if not self._wait_until(client.is_connected, _BROKER_PATIENCE_S):
            return NameIs.UNKNOWN
        # A retained message follows its subscription's answer, so it has come by the next one's.
        topics = (f"{self._settings.node_topic}/status", disk_topic(self._settings), claim)
        if not all(map(self._subscribe, topics)):  # some brokers refuse by hanging up
            return NameIs.UNKNOWN if client.is_connected() else NameIs.UNREADABLE
        if not all(self._grants):
            return NameIs.UNREADABLE
        if b"online" not in self._payloads and not even_if_offline:
            return NameIs.FREE
        client.publish(claim, WANTED)
        is_taken = self._wait_until(lambda: TAKEN in self._payloads, _HOLDER_PATIENCE_S)
        return NameIs.TAKEN if is_taken else NameIs.FREE

    def _subscribe(self, topic: str) -> bool:
        """Subscribe, and return whether the broker answered."""
        answers = len(self._grants)
        self._client.subscribe(topic)
        return self._wait_until(lambda: len(self._grants) > answers, _BROKER_PATIENCE_S)

    def _wait_until(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not condition() and time.monotonic() < deadline_s:
            if self._client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                break
        return condition()

    def _on_subscribe(
        self, _client: Client, _data: Any, _id: int, reasons: list[ReasonCode], *_: Any
    ) -> None:
        self._grants.append(not reasons[0].is_failure)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if not (message.retain and message.payload == TAKEN):  # only a live answer counts
            self._payloads.add(bytes(message.payload))
