"""FeitCSI's live feed: its server takes a command line, and answers with one record per datagram."""

import errno
import socket
import time
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult

from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from firmware_bridge.live.datagrams import DatagramReader, udp_socket
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.urls import WHOLE_NUMBER, url_address, url_options
from firmware_bridge.packets import Batch

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8008
SILENCE_S = 5.0  # a server that restarted has forgotten its client, and only silence shows it
_OPTIONS = {  # FeitCSI's own flags
    "frequency": WHOLE_NUMBER,
    "channel-width": (r"20|40|HT40-|80|160", "20, 40, HT40-, 80 or 160"),
    "format": (r"NOHT|HT|VHT|HESU", "NOHT, HT, VHT or HESU"),
}


class FeitCsiSource(DeviceSource):
    def __init__(self, url: SplitResult) -> None:
        flags = "".join(f" --{name} {value}" for name, value in url_options(url, _OPTIONS).items())
        self._host, self._port = url_address(url, DEFAULT_HOST, DEFAULT_PORT)
        self._command = f"feitcsi --mode measure{flags}".encode()
        super().__init__(f"feitcsi://{self._host}:{self._port}", FeitCsiDecoder())

    def _open(self, opened: ExitStack) -> None:
        server, address = udp_socket(self._host, self._port)
        self._reader = DatagramReader(opened.enter_context(server), self.skipped)
        server.connect(address)
        opened.callback(_stop_measuring, server)
        server.send(self._command)
        self._give_up_at_s = time.monotonic() + SILENCE_S

    def _remedy(self, error: OSError) -> str:
        return "Check that `feitcsi --udp-socket` runs there, on the senders' frequency, width and format"

    def _receive(self, timeout_s: float) -> Batch:
        datagrams, _ = self._reader.read(min(timeout_s, SILENCE_S))
        if datagrams:
            self._give_up_at_s = time.monotonic() + SILENCE_S
        elif time.monotonic() >= self._give_up_at_s:
            raise OSError(errno.ETIMEDOUT, f"Nothing came for {SILENCE_S:g} s")
        return self.decoder.feed(b"".join(datagrams), final=True)


def _stop_measuring(server: socket.socket) -> None:
    with suppress(OSError):  # the server may be gone already
        server.send(b"stop")
