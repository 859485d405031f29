"""Nexmon's live feed: the firmware broadcasts each datagram to its own host."""

import time
from contextlib import ExitStack

import numpy as np

from firmware_bridge.devices.framing import Records
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.live.datagrams import DatagramReader, listening_remedy, udp_socket
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.packets import Batch

DEFAULT_HOST, DEFAULT_PORT = "0.0.0.0", 5500  # only the wildcard address receives broadcasts
_FRAME_END_S = 0.05  # the datagrams of one frame come within about a millisecond of each other


class NexmonSource(DeviceSource):
    decoder: NexmonDecoder

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._frame_ends_at_s = 0.0
        super().__init__(f"nexmon://{host}:{port}", NexmonDecoder())

    def _open(self, opened: ExitStack) -> None:
        listener, address = udp_socket(self._host, self._port)
        self._reader = DatagramReader(opened.enter_context(listener), self.skipped)
        listener.bind(address)

    def _remedy(self, error: OSError) -> str:
        return listening_remedy(error)

    def _receive(self, timeout_s: float) -> Batch:
        if self.decoder.has_open_frame:
            timeout_s = max(0.0, min(timeout_s, self._frame_ends_at_s - time.monotonic()))
        datagrams, times_us = self._reader.read(timeout_s)
        if datagrams:
            self._frame_ends_at_s = time.monotonic() + _FRAME_END_S
        final = time.monotonic() >= self._frame_ends_at_s
        return self.decoder.feed_datagrams(Records.of(datagrams), np.array(times_us, np.int64), final=final)
