"""A connection to the MQTT broker, which may come and go."""

import logging
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.client import MqttClient, is_settled
from edge.mqtt.credentials import read_password, tls_context
from edge.mqtt.refusals import Refusals
from edge.settings import MAX_TAGS, BrokerSettings, broker_address

_KEEPALIVE_S = 10
_LONGEST_RETRY_S = 2
_BRIEF_S = 6.0  # a connection that the broker ends sooner was probably taken over by another client
_STOP_SENDING_S, _GIVE_UP_S = 1.0, 2.0  # of silence from a broker that owes an answer
_MOST_UNSENT = 2048  # of the messages that may be dropped; paho itself would queue them without end
_MOST_UNACKNOWLEDGED = 2 * MAX_TAGS + 1000  # each tag has retained messages, all sent again on connecting
GOODBYE_S = 2.0

log = logging.getLogger(__name__)
Handler = Callable[[str, bytes, bool], None]  # topic, payload, and whether it was a retained one


class NameTakenError(OSError):
    """An attempt to connect was skipped, since another node has the name that this error holds."""


class Connection:
    """A connection that is made and remade in the background. While it is down, `complaint` says why.

    Each connection tries MQTT 5 first, since only that reports refused messages, and then 3.1.1.
    """

    def __init__(self, settings: BrokerSettings, client_id: str = "") -> None:
        """Without a `client_id` the broker picks one, so that no other client is thrown off."""
        self._url, self._username = settings.broker, settings.username
        self._password, self._tls = read_password(settings), tls_context(settings)
        self.connected = threading.Event()
        self.complaint = ""
        self.refusals = Refusals(self._url)
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._accepted_s: float | None = None  # of the present connection
        self._login_refusal: ReasonCode | None = None  # of the present attempt
        self._was_cut_short = False  # the last connection was brief, although the broker stayed up
        self._has_accepted_mqtt_5 = False
        self._seems_awake = True  # whether the broker was responsive when the present attempt began
        self._filters: Sequence[str] = ()
        self._subscription_id: int | None = None
        self._client = client = MqttClient(client_id)
        client.suppress_exceptions = True  # one in a callback would end the network thread for good
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.before_connecting, client.on_error = self._before_connecting, self._on_error
        client.on_subscribe, client.on_answer, client.on_tick = (
            self._on_subscribe,
            self._on_answer,
            self._on_tick,
        )
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.max_queued_messages_set(_MOST_UNACKNOWLEDGED)
        self._log_in(client)

    @property
    def reports_refusals(self) -> bool:
        """Whether refusals are reported. Under MQTT 3.1.1, a broker acknowledges even a message that it discards."""
        return self._client.protocol == MQTTProtocolVersion.MQTTv5

    def listen(self, filters: Sequence[str], handler: Handler) -> None:
        """Subscribe at QoS 0 on every connection. Call this before `start`. `handler` runs on the network thread."""

        def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
            handler(message.topic, bytes(message.payload), message.retain)

        self._filters, self._client.on_message = filters, on_message

    def start(self) -> None:
        self._client.connect_async(*broker_address(self._url), _KEEPALIVE_S, clean_start=True)
        self._client.loop_start()

    def send_fresh(self, topic: str, payload: str, *, wait: bool = False) -> bool:
        """Publish at QoS 0. Returns False if the broker is away or, unless `wait`, too slow to take the message."""
        while self._unsent and is_settled(self._unsent[0]):
            self._unsent.popleft()
        if wait and len(self._unsent) >= _MOST_UNSENT:
            self.wait_for(self._unsent.popleft(), 2 * _KEEPALIVE_S)
        if not self.connected.is_set() or len(self._unsent) >= _MOST_UNSENT:
            return False
        if not wait:
            if self._client.silent_s > _STOP_SENDING_S:
                return False
            # The ping goes first. A frozen broker that wakes after the connection was reset fails to answer
            # it, and so never reads the old messages behind it.
            self._client.ping()
        self._unsent.append(self._client.publish(topic, payload))
        return True

    def send_surely(self, topic: str, payload: str) -> MQTTMessageInfo | None:
        """Publish at QoS 1, and again after each reconnection until answered. None if it cannot be sent now."""
        message = self._client.publish(topic, payload, qos=1)
        was_sent = message.rc in (MQTTErrorCode.MQTT_ERR_SUCCESS, MQTTErrorCode.MQTT_ERR_ACL_DENIED)
        return message if was_sent else None

    def wait_for(self, message: MQTTMessageInfo, timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while self.connected.is_set() and not is_settled(message) and time.monotonic() < deadline_s:
            time.sleep(0.001)

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        # paho joins its thread with no limit, and that thread may be stuck in a connection attempt.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(GOODBYE_S)

    def _log_in(self, client: Client) -> None:
        client.username_pw_set(self._username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)

    def _before_connecting(self) -> None:
        """A node checks here that its name is free."""

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._login_refusal = reason
            return
        self._accepted_s = time.monotonic()
        self._has_accepted_mqtt_5 |= self.reports_refusals
        if self._filters:
            self._subscription_id = client.subscribe([(each, 0) for each in self._filters])[1]
        self._on_accepted()

    def _on_accepted(self) -> None:
        self._become_ready()

    def _become_ready(self) -> None:
        caveat = "" if self.reports_refusals else " in MQTT 3.1.1, which does not report refused messages"
        log.info("Connected to %s%s.", self._url, caveat)
        self.complaint = ""
        self.connected.set()

    def _on_subscribe(
        self, _client: Client, _data: Any, message_id: int, reasons: list[ReasonCode], *_: Any
    ) -> None:
        if message_id == self._subscription_id:
            for topic, reason in zip(self._filters, reasons, strict=False):
                self._note_answer(topic, reason)

    def _on_answer(self, message: MQTTMessage, reason: ReasonCode) -> None:
        self._note_answer(message.topic, reason)

    def _note_answer(self, topic: str, reason: ReasonCode) -> None:
        if reason.is_failure:
            self.refusals.note(topic, str(reason))
        else:
            self.refusals.withdraw(topic)

    def _on_tick(self) -> None:
        if self._client.silent_s > _GIVE_UP_S and (self._accepted_s is not None or self._may_ignore_mqtt_5()):
            self._client.abort()

    def _may_ignore_mqtt_5(self) -> bool:
        """Whether silence may mean no MQTT 5 support rather than a frozen broker. amqtt never answers MQTT 5."""
        return self.reports_refusals and self._seems_awake and not self._has_accepted_mqtt_5

    def _on_error(self, error: OSError) -> None:
        self._was_cut_short = False
        self._try_next(MQTTProtocolVersion.MQTTv5)
        self._complain(_in_words(error))

    def _on_disconnect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, *_: Any) -> None:
        self.connected.clear()
        accepted_s, refusal = self._accepted_s, self._login_refusal
        self._accepted_s = self._login_refusal = None
        timed_out = reason == "Keep alive timeout"
        self._was_cut_short = (
            accepted_s is not None and not timed_out and time.monotonic() - accepted_s < _BRIEF_S
        )
        # An older broker answers MQTT 5 by refusing that version, by hanging up, or not at all.
        may_be_older = (
            refusal == "Unsupported protocol version"
            if refusal
            else not timed_out or self._may_ignore_mqtt_5()
        )
        if accepted_s is None and may_be_older and self.reports_refusals:
            self._try_next(MQTTProtocolVersion.MQTTv311)
            return
        self._try_next(MQTTProtocolVersion.MQTTv5)
        if timed_out:
            self._complain("does not answer")
        elif accepted_s is not None:
            self._complain(
                "closed the connection" + " (has another node the same `name`?)" * self._was_cut_short
            )
        elif refusal:
            self._complain(f"refused the connection: {refusal} (check `username` and its password)")
        else:
            remedy = "check `cert_file`, which it may require" if self._tls else "it may need mqtts://"
            self._complain(f"hung up before accepting the connection ({remedy})")

    def _try_next(self, version: MQTTProtocolVersion) -> None:
        """3.1.1 is tried at once, so that a broker that is just coming back is not taken for an older one."""
        if version != self._client.protocol:
            self._client.speak(version)
            self._client.reconnect_delay_set(1 if self.reports_refusals else 0, _LONGEST_RETRY_S)

    def _complain(self, complaint: str) -> None:
        if complaint != self.complaint:
            self.complaint = complaint
            log.warning("The broker at %s %s; trying again meanwhile.", self._url, complaint)


def _in_words(error: OSError) -> str:
    if isinstance(error, NameTakenError):
        return f"already has a running node called {error}, so this one publishes nothing (give it its own `name`)"
    if not isinstance(error, ssl.SSLCertVerificationError):
        return f"cannot be reached: {error.strerror or error}"
    fault = error.verify_message.rstrip(".")
    if "mismatch" in fault:
        return f"has a certificate for another host name: {fault}"
    if "expired" in fault or "not yet" in fault:
        return f"has a certificate that is out of date, or this board's clock is wrong: {fault}"
    return f"has a certificate that no trusted CA has signed (check `ca_file`): {fault}"
