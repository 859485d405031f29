"""Nexmon's live feed: the firmware broadcasts each datagram to its own host."""

import time
from urllib.parse import SplitResult

import numpy as np

from firmware_bridge.devices.framing import Records
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.live.datagrams import ListeningSource
from firmware_bridge.live.urls import url_address, url_options
from firmware_bridge.packets import Batch

DEFAULT_HOST, DEFAULT_PORT = "0.0.0.0", 5500  # only the wildcard address receives broadcasts
_FRAME_END_S = 0.05  # the datagrams of one frame come within about a millisecond of each other


class NexmonSource(ListeningSource):
    decoder: NexmonDecoder

    def __init__(self, url: SplitResult) -> None:
        url_options(url, {})
        self._frame_ends_at_s = 0.0
        super().__init__("nexmon", *url_address(url, DEFAULT_HOST, DEFAULT_PORT), NexmonDecoder())

    def _receive(self, timeout_s: float) -> Batch:
        if self.decoder.has_open_frame:
            timeout_s = max(0.0, min(timeout_s, self._frame_ends_at_s - time.monotonic()))
        datagrams, times_us = self._reader.read(timeout_s)
        if datagrams:
            self._frame_ends_at_s = time.monotonic() + _FRAME_END_S
        final = time.monotonic() >= self._frame_ends_at_s
        return self.decoder.feed_datagrams(Records.of(datagrams), np.array(times_us, np.int64), final=final)
