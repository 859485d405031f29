"""GNU Radio's ZMQ PUB Sink. The sink binds, and ZeroMQ reconnects by itself."""

import errno
import time
from contextlib import ExitStack

import zmq

from firmware_bridge.iq.stream import LONGEST_DRAIN_S, StreamDecoder
from firmware_bridge.iq.tag_header import has_header, split_header
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.packets import Batch

MAX_MESSAGE_BYTES = 2**22
MAX_WAITING_MESSAGES = 4  # the rest of a backlog waits with the sender
_REFILL_MS = 2  # for which it may pause, and still be drained


class ZeroMqSource(DeviceSource):
    decoder: StreamDecoder

    def __init__(self, host: str, port: int, decoder: StreamDecoder) -> None:
        self._is_ipv6 = ":" in host
        self._address = f"[{host}]:{port}" if self._is_ipv6 else f"{host}:{port}"
        self._next_sample: int | None = None  # by the sender's count, where it gives one
        super().__init__(f"iq+zmq://{self._address}", decoder)

    def _open(self, opened: ExitStack) -> None:
        self._socket = opened.enter_context(opened.enter_context(zmq.Context()).socket(zmq.SUB))
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.IPV6, self._is_ipv6)
        self._socket.setsockopt(zmq.RCVHWM, MAX_WAITING_MESSAGES)
        self._socket.setsockopt(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        # A subscriber sends nothing, so it would never notice a dead host.
        self._socket.setsockopt(zmq.TCP_KEEPALIVE, 1)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE_IDLE, 10)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE_INTVL, 2)
        self._socket.setsockopt(zmq.SUBSCRIBE, b"")
        self._hangups = opened.enter_context(self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED))
        opened.callback(self._socket.disable_monitor)
        try:
            self._socket.connect(f"tcp://{self._address}")
        except zmq.ZMQError as error:
            raise OSError(error.errno, error.strerror) from error

    def _remedy(self, error: OSError) -> str:
        return (
            f"Check that the PUB sink runs there, with messages of at most {MAX_MESSAGE_BYTES // 2**20} MiB"
        )

    def _receive(self, timeout_s: float) -> Batch:
        waiting = self._socket.poll(round(timeout_s * 1000))
        deadline_s = time.monotonic() + LONGEST_DRAIN_S
        while waiting and time.monotonic() < deadline_s:
            self._take(self._socket.recv_multipart()[-1])  # a key comes as a part before
            waiting = self._socket.poll(_REFILL_MS)
        if self._hangups.poll(0):
            raise OSError(errno.ECONNRESET, "The connection ended")
        return self.decoder.feed(b"")

    def _take(self, message: bytes) -> None:
        first_sample, data, size = None, memoryview(message), self.decoder.sample_bytes
        try:
            if has_header(message):
                first_sample, data = split_header(message)
            if len(data) % size:
                raise ValueError("not a whole number of samples")
        except ValueError as error:
            self.skipped[str(error)] += 1
            self.decoder.blocks.restart()
            return
        if first_sample is not None:
            if self._next_sample not in (None, first_sample):
                self.decoder.lose((first_sample - (self._next_sample or 0)) * size)
            self._next_sample = first_sample + len(data) // size
        self.decoder.blocks.add(data)
