"""The connection to the MQTT broker, which may come and go."""

import logging
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edge.daemon.credentials import read_password, tls_context
from edge.daemon.settings import Settings

_KEEPALIVE_S = 10
_LONGEST_RETRY_S = 2
_MOST_UNSENT = 256  # of the messages that may be dropped; paho itself would queue them without end
_MOST_UNACKNOWLEDGED = 1000
_GOODBYE_S = 2.0

log = logging.getLogger(__name__)


class _Client(Client):
    """paho reports that a connection failed, but not why."""

    on_error: Callable[[OSError], None]

    def reconnect(self) -> MQTTErrorCode:
        try:
            return super().reconnect()
        except OSError as error:
            self.on_error(error)
            raise


class Broker:
    """Connects in the background and keeps reconnecting. The node's status says `online` or `offline`."""

    def __init__(self, settings: Settings, retained: dict[str, str]) -> None:
        self._url, self._status_topic = settings.broker, f"{settings.node_topic}/status"
        self.connected = threading.Event()
        self._retained = retained | {self._status_topic: "online"}  # last, since it vouches for the others
        self._retained_lock = threading.Lock()
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._complaint = ""
        self._greeting: int | None = None
        self._client = client = _Client(CallbackAPIVersion.VERSION2, settings.node_topic)
        client.suppress_exceptions = True  # one in a callback would end the network thread for good
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        client.on_error = lambda error: self._complain(_in_words(error))
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.max_queued_messages_set(_MOST_UNACKNOWLEDGED)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.username_pw_set(settings.username, read_password(settings))
        if context := tls_context(settings):
            client.tls_set_context(context)
        self._is_secure = context is not None
        address = urlsplit(settings.broker)
        client.connect_async(
            address.hostname or "", address.port or (8883 if context else 1883), _KEEPALIVE_S
        )
        client.loop_start()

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

    def retain(self, topic: str, payload: str) -> None:
        """QoS 1 and retained. Only the latest is kept, and it is sent again on every connection."""
        with self._retained_lock:
            self._retained[topic] = payload
            if self.connected.is_set():
                self._client.publish(topic, payload, qos=1, retain=True)

    def close(self) -> None:
        if self.connected.is_set():
            # A clean disconnect discards the will. The broker acknowledges in order, so this waits for all.
            self._wait_for(
                self._client.publish(self._status_topic, "offline", qos=1, retain=True), _GOODBYE_S
            )
        self._client.on_disconnect = None
        self._client.disconnect()
        # paho joins its thread with no limit, and that thread may be stuck in a connection attempt.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(_GOODBYE_S)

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
        self._complaint = ""
        # After this callback paho resends what the last connection left unacknowledged. Anything newer must
        # follow that, or a stale state would be the one retained; so all waits for this message's answer.
        with self._retained_lock:
            self._greeting = client.publish(*next(iter(self._retained.items())), qos=1, retain=True).mid

    def _on_publish(self, client: Client, _data: Any, message_id: int, *_: Any) -> None:
        if message_id == self._greeting:
            self._greeting = None
            with self._retained_lock:
                for topic, payload in self._retained.items():
                    client.publish(topic, payload, qos=1, retain=True)
                self.connected.set()

    def _on_disconnect(self, *_: Any) -> None:
        if self.connected.is_set():
            self.connected.clear()
            self._complain("closed the connection")
        elif not self._complaint.startswith("refused"):
            remedy = "check `cert_file`, which it may require" if self._is_secure else "it may need mqtts://"
            self._complain(f"hung up before accepting the connection ({remedy})")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning("The broker at %s %s; trying again meanwhile.", self._url, complaint)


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
