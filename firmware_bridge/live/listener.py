"""A device that sends datagrams to this machine."""

import errno
from contextlib import ExitStack

from firmware_bridge.live.datagrams import DatagramReader, udp_socket
from firmware_bridge.live.device import DeviceSource, Feed


class ListeningSource(DeviceSource):
    def __init__(self, scheme: str, host: str, port: int, decoder: Feed) -> None:
        self._host, self._port = host, port
        super().__init__(f"{scheme}://{host}:{port}", decoder)

    def _open(self, opened: ExitStack) -> None:
        listener, address = udp_socket(self._host, self._port)
        self._reader = DatagramReader(opened.enter_context(listener), self.skipped)
        listener.bind(address)

    def _remedy(self, error: OSError) -> str:
        if error.errno == errno.EADDRINUSE:
            return "Stop the other program that listens on this port"
        return "Give an address of this machine, usually 0.0.0.0"
