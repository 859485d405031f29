"""GNU Radio's UDP Sink: datagrams of one size, which a sample may straddle."""

import time

from firmware_bridge.iq.stream import LONGEST_DRAIN_S, StreamDecoder
from firmware_bridge.live.datagrams import OVERFLOW, ListeningSource
from firmware_bridge.packets import Batch

HEADER_BYTES = {"none": 0, "seq": 8, "seq-size": 16}  # both kinds start with a 64-bit sequence number


class UdpSource(ListeningSource):
    decoder: StreamDecoder

    def __init__(self, host: str, port: int, header: str, decoder: StreamDecoder) -> None:
        self._header_bytes = HEADER_BYTES[header]
        self._sequence: int | None = None
        super().__init__("iq+udp", host, port, decoder)

    def _receive(self, timeout_s: float) -> Batch:
        arrived = self._take_waiting(timeout_s)
        deadline_s = time.monotonic() + LONGEST_DRAIN_S
        while arrived and time.monotonic() < deadline_s:
            arrived = self._take_waiting(0)
        return self.decoder.feed(b"")

    def _take_waiting(self, timeout_s: float) -> bool:
        dropped_before = self.skipped[OVERFLOW]
        datagrams, _ = self._reader.read(timeout_s)
        dropped = self.skipped[OVERFLOW] - dropped_before
        if dropped and datagrams and not self._header_bytes:
            # The gap is somewhere among these, and nothing says where.
            self.decoder.lose(dropped * len(datagrams[0]) + sum(map(len, datagrams)))
        else:
            for datagram in datagrams:
                self._take(datagram)
        return bool(datagrams)

    def _take(self, datagram: bytes) -> None:
        data = datagram[self._header_bytes :]
        if not data:  # the sink marks its end with an empty datagram
            self._sequence = None
            self.decoder.blocks.restart()
            return
        if self._header_bytes:
            sequence = int.from_bytes(datagram[:8], "little")
            if self._sequence is not None and sequence != self._sequence + 1:
                self.decoder.lose((sequence - self._sequence - 1) * len(data))
            if self._sequence is None or sequence != self._sequence + 1:
                self.decoder.blocks.restart(at_byte=(sequence - 1) * len(data))
            self._sequence = sequence
        self.decoder.blocks.add(data)
