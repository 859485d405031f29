"""Pinging an access point: a card measures only what it receives, and each reply is one more packet."""

import logging
import os
import socket
import struct
import threading
import time
from contextlib import suppress

from firmware_bridge.errors import SettingsError, WavefixError
from firmware_bridge.live.urls import is_host

MAX_RATE_HZ = 1000.0
_MIN_RATE_HZ = 0.01
_RETRY_S = 1.0
_ECHO_REQUEST, _ECHO_REPLY = 8, 0
_ECHO = struct.Struct("!BxHHH")  # type, checksum, identifier, sequence
_MAX_REPLIES_PER_REQUEST = 64
_log = logging.getLogger(__name__)


class Pinger:
    """Sends ICMP echo requests over IPv4 from a thread. An unreachable host is logged once and retried."""

    def __init__(self, host: str, rate_hz: float) -> None:
        if not is_host(host) or ":" in host or "/" in host:
            raise SettingsError(f"ping: {host!r} is not a host name or an IPv4 address.")
        if not _MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise SettingsError(
                f"ping_hz must be between {_MIN_RATE_HZ:g} and {MAX_RATE_HZ:g}, not {rate_hz:g}."
            )
        self.sent = self.replies = 0
        self._host, self._period_s = host, 1 / rate_hz
        self._identifier = os.getpid() & 0xFFFF
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="pinger", daemon=True)

    def start(self) -> None:
        _icmp_socket().close()  # so that a missing permission stops the start, with its remedy
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_RETRY_S)  # a name lookup cannot be interrupted

    def _run(self) -> None:
        replies_at_last_fault = None
        while not self._stopping.is_set():
            try:
                # Anew each time, since the board's address may have changed.
                with _icmp_socket() as connection:
                    connection.connect((self._host, 0))
                    connection.setblocking(False)
                    self._ping(connection)
            except (OSError, WavefixError) as error:
                if self.replies != replies_at_last_fault:
                    _log.warning("Cannot ping %s: %s; trying again meanwhile.", self._host, error)
                replies_at_last_fault = self.replies
                self._stopping.wait(_RETRY_S)

    def _ping(self, connection: socket.socket) -> None:
        due_s = time.monotonic()
        while not self._stopping.wait(max(0.0, due_s - time.monotonic())):
            due_s = max(due_s + self._period_s, time.monotonic())  # a stall is not made up for with a burst
            with suppress(BlockingIOError):
                connection.send(_echo_request(self._identifier, self.sent & 0xFFFF))
                self.sent += 1
                for _ in range(_MAX_REPLIES_PER_REQUEST):
                    self.replies += self._is_reply(connection.recv(128), connection.type == socket.SOCK_RAW)

    def _is_reply(self, message: bytes, is_raw: bool) -> bool:
        """A raw socket gets the IP header too, and the replies to other programs."""
        echo = message[4 * (message[0] & 15) :] if is_raw else message
        kind, _, identifier, _ = _ECHO.unpack_from(echo.ljust(_ECHO.size, b"\xff"))
        return kind == _ECHO_REPLY and (not is_raw or identifier == self._identifier)


def _icmp_socket() -> socket.socket:
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # the first needs no privilege
        with suppress(PermissionError):
            return socket.socket(socket.AF_INET, kind, socket.IPPROTO_ICMP)
    raise WavefixError(
        "ping: this user may not send pings. Add its group to the sysctl net.ipv4.ping_group_range, "
        "or grant CAP_NET_RAW."
    )


def _echo_request(identifier: int, sequence: int) -> bytes:
    checksum = -((_ECHO_REQUEST << 8) + identifier + sequence) % 0xFFFF  # in ones' complement
    return _ECHO.pack(_ECHO_REQUEST, checksum, identifier, sequence)
