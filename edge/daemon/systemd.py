"""Telling systemd that the daemon is ready, and still turning."""

import math
import os
import socket
import time
from contextlib import suppress


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            connection.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    """Fed by the main loop and by no thread, so that a stuck pipeline is restarted."""

    def __init__(self) -> None:
        self.period_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 4e6 or math.inf
        self._fed_s = -math.inf

    def feed(self) -> None:
        if self.period_s < math.inf and (now_s := time.monotonic()) - self._fed_s >= self.period_s:
            self._fed_s = now_s
            notify("WATCHDOG=1")
