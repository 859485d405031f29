"""paho's client, with what it does not offer. No other file touches paho's private members."""

import math
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MessageType, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

_PING_EVERY_S = 0.1  # at most
_RETAIN_FLAG, _QOS_FLAGS = 0b001, 0b110  # in the first byte of a PUBLISH packet


class MqttClient(Client):
    """A client that starts in MQTT 5. Its owner sets the four callbacks below, which run on the network thread."""

    before_connecting: Callable[[], None]  # may raise OSError, to skip this attempt
    on_error: Callable[[OSError], None]  # paho reports that an attempt failed, but not why
    on_answer: Callable[[MQTTMessage, ReasonCode], None]  # the broker accepted or refused a QoS 1 message
    on_tick: Callable[[], None]  # after any traffic, and at least once a second

    def __init__(self, client_id: str) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5)
        self._clean_session = True  # for MQTT 3.1.1; paho sets it only if it starts in that version
        self._pinged_s, self._unanswered_since_s = -math.inf, math.inf
        # Nagle's algorithm would delay a position that closely follows another message by 40 ms.
        self.on_socket_open = send_at_once

    def speak(self, version: MQTTProtocolVersion) -> None:
        """Use this version from the next attempt to connect."""
        self._protocol = version

    @property
    def silent_s(self) -> float:
        """How long the broker has sent nothing at all, although it was pinged or asked to connect."""
        return max(0.0, time.monotonic() - self._unanswered_since_s)

    def ping(self) -> None:
        """Ask the broker for a sign of life, unless it has only just been asked."""
        if (now_s := time.monotonic()) - self._pinged_s >= _PING_EVERY_S:
            self._pinged_s, self._unanswered_since_s = now_s, min(self._unanswered_since_s, now_s)
            self._send_simple_command(MessageType.PINGREQ)

    def abort(self) -> None:
        """End the connection with a TCP reset, which discards what is still on its way. paho then reconnects."""
        self._unanswered_since_s = math.inf
        if isinstance(opened := self.socket(), socket.socket):
            with suppress(OSError):
                opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._loop_rc_handle(MQTTErrorCode.MQTT_ERR_KEEPALIVE)

    def reconnect(self) -> MQTTErrorCode:
        self._unanswered_since_s = math.inf
        try:
            self.before_connecting()
            if self._thread_terminate:  # closed meanwhile
                return MQTTErrorCode.MQTT_ERR_NO_CONN
            result = super().reconnect()
        except OSError as error:
            self.on_error(error)
            raise
        self._unanswered_since_s = time.monotonic()
        return result

    def loop_misc(self) -> MQTTErrorCode:
        self.on_tick()
        return super().loop_misc()

    def _packet_handle(self) -> MQTTErrorCode:
        self._unanswered_since_s = math.inf
        return super()._packet_handle()

    def _handle_publish(self) -> MQTTErrorCode:
        """A short cut for the usual message, since paho takes long to build even an empty set of properties."""
        flags, packet = self._in_packet["command"], self._in_packet["packet"]
        topic_end = 2 + int.from_bytes(packet[:2], "big")
        has_no_properties = (
            self.protocol == MQTTProtocolVersion.MQTTv5 and packet[topic_end : topic_end + 1] == b"\0"
        )
        if flags & _QOS_FLAGS or not has_no_properties:
            return super()._handle_publish()
        message = MQTTMessage(topic=bytes(packet[2:topic_end]))
        message.payload, message.retain = bytes(packet[topic_end + 1 :]), bool(flags & _RETAIN_FLAG)
        self._handle_on_message(message)
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _do_on_publish(self, mid: int, reason_code: ReasonCode, properties: Properties) -> MQTTErrorCode:
        message = self._out_messages[mid]
        if reason_code.is_failure:  # paho would count it as published
            message.info.rc = MQTTErrorCode.MQTT_ERR_ACL_DENIED
        self.on_answer(message, reason_code)
        return super()._do_on_publish(mid, reason_code, properties)


def send_at_once(_client: Client, _data: Any, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def is_settled(message: MQTTMessageInfo) -> bool:
    """Whether the message has been sent (QoS 0) or answered (QoS 1), or has failed."""
    try:
        return message.is_published()
    except (RuntimeError, ValueError):  # paho's way to say that it failed
        return True


def has_failed(message: MQTTMessageInfo) -> bool:
    """Whether the broker refused the message, or paho could not send it."""
    return message.rc != MQTTErrorCode.MQTT_ERR_SUCCESS
