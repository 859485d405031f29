"""A connection to the MQTT broker, which may come and go."""

import logging
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge.daemon.credentials import read_password, tls_context
from edge.daemon.settings import MAX_TAGS, BrokerSettings, broker_address

_KEEPALIVE_S = 10
_LONGEST_RETRY_S = 2
_MOST_UNSENT = 2048  # of the messages that may be dropped; paho itself would queue them without end
_MOST_UNACKNOWLEDGED = 2 * MAX_TAGS + 1000  # each tag has retained messages, all sent again on connecting
GOODBYE_S = 2.0

log = logging.getLogger(__name__)
Handler = Callable[[str, bytes, bool], None]  # topic, payload, and whether it was a retained one


class _Client(Client):
    """paho reports that a connection failed, but not why."""

    on_error: Callable[[OSError], None]

    def reconnect(self) -> MQTTErrorCode:
        try:
            return super().reconnect()
        except OSError as error:
            self.on_error(error)
            raise


class Connection:
    """Once started, it connects in the background and keeps reconnecting. `complaint` says why it is not connected."""

    def __init__(self, settings: BrokerSettings, client_id: str = "") -> None:
        """Without a `client_id` the broker picks one, so that no other client is thrown off."""
        self._url = settings.broker
        self.connected = threading.Event()
        self.complaint = ""
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._accepted_s = 0.0
        self._filters: Sequence[str] = ()
        self._client = client = _Client(CallbackAPIVersion.VERSION2, client_id)
        client.suppress_exceptions = True  # one in a callback would end the network thread for good
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_error = lambda error: self._complain(_in_words(error))
        # Or a position that closely follows another message would wait 40 ms for that one's acknowledgement.
        client.on_socket_open = _send_at_once
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.max_queued_messages_set(_MOST_UNACKNOWLEDGED)
        client.username_pw_set(settings.username, read_password(settings))
        if context := tls_context(settings):
            client.tls_set_context(context)
        self._is_secure = context is not None

    def listen(self, filters: Sequence[str], handler: Handler) -> None:
        """Before `start`. Subscribes at QoS 0 on every connection; `handler` runs on the network's thread."""

        def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
            handler(message.topic, bytes(message.payload), message.retain)

        self._filters, self._client.on_message = filters, on_message

    def start(self) -> None:
        self._client.connect_async(*broker_address(self._url), _KEEPALIVE_S)
        self._client.loop_start()

    def send_fresh(self, topic: str, payload: str, *, wait: bool = False) -> bool:
        """QoS 0, for what is worthless once old: dropped while the broker is away or, unless `wait`, behind."""
        while self._unsent and _is_done(self._unsent[0]):
            self._unsent.popleft()
        if wait and len(self._unsent) >= _MOST_UNSENT:
            self._wait_for(self._unsent.popleft(), 2 * _KEEPALIVE_S)
        if not self.connected.is_set() or len(self._unsent) >= _MOST_UNSENT:
            return False
        self._unsent.append(self._client.publish(topic, payload))
        return True

    def send_surely(self, topic: str, payload: str) -> MQTTMessageInfo:
        """QoS 1. Once accepted, it is sent again after each reconnection until the broker acknowledges it."""
        return self._client.publish(topic, payload, qos=1)

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        # paho joins its thread with no limit, and that thread may be stuck in a connection attempt.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(GOODBYE_S)

    def _wait_for(self, message: MQTTMessageInfo, timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while self.connected.is_set() and not _is_done(message) and time.monotonic() < deadline_s:
            time.sleep(0.001)

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection: {reason} (check `username` and its password)")
            return
        log.info("Connected to %s.", self._url)
        self.complaint, self._accepted_s = "", time.monotonic()
        if self._filters:
            client.subscribe([(each, 0) for each in self._filters])
        self._greet()

    def _greet(self) -> None:
        self.connected.set()

    def _on_disconnect(self, *_: Any) -> None:
        if self.connected.is_set():
            self.connected.clear()
            brief = time.monotonic() - self._accepted_s < 3 * _LONGEST_RETRY_S
            self._complain("closed the connection" + " (has another node the same `name`?)" * brief)
        elif not self.complaint.startswith("refused"):
            remedy = "check `cert_file`, which it may require" if self._is_secure else "it may need mqtts://"
            self._complain(f"hung up before accepting the connection ({remedy})")

    def _complain(self, complaint: str) -> None:
        if complaint != self.complaint:
            self.complaint = complaint
            log.warning("The broker at %s %s; trying again meanwhile.", self._url, complaint)


def _send_at_once(_client: Client, _data: Any, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _in_words(error: OSError) -> str:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"cannot be reached: {error.strerror or error}"
    fault = error.verify_message.rstrip(".")
    if "mismatch" in fault:
        return f"has a certificate for another host name: {fault}"
    if "expired" in fault or "not yet" in fault:
        return f"has a certificate that is out of date, or this board's clock is wrong: {fault}"
    return f"has a certificate that no trusted CA has signed (check `ca_file`): {fault}"


def _is_done(message: MQTTMessageInfo) -> bool:
    return message.rc != MQTTErrorCode.MQTT_ERR_SUCCESS or message.is_published()
