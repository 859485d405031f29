"""The Atheros CSI Tool's live feed: a device node that cannot be polled, so a thread reads it."""

import errno
import os
import queue
import select
import stat
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult

from firmware_bridge.devices.atheros import MAX_RECORD_BYTES, AtherosDecoder
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.urls import url_device_path, url_options
from firmware_bridge.packets import Batch

DEFAULT_PATH = "/dev/CSI_dev"
MAX_WAITING_READS = 1024
REARM_AFTER_S = 4.0  # just under the time for which the driver blocks
_IDLE_S = 0.05


class _NodeReader(threading.Thread):
    """A thread that queues each read in `arrivals`. If an error ends it, that is queued last."""

    def __init__(self, path: str) -> None:
        super().__init__(name="atheros-reader", daemon=True)
        self.arrivals: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        self.dropped = 0
        self._path = path
        self._stopping = threading.Event()
        self._descriptor = self._open()

    def _open(self) -> int:
        import fcntl  # Windows lacks it, and must still read files

        if stat.S_ISREG(os.stat(self._path).st_mode):  # noqa: PTH116
            raise OSError(errno.ENODEV, "This is a file, which needs no atheros:// before it")
        descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            # Two readers would each get half of the records.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    def run(self) -> None:
        try:
            while True:
                try:
                    self._read_until_silence()
                finally:
                    os.close(self._descriptor)
                if self._stopping.is_set():
                    return
                # Any other program that closes the node stops the recording; opening it starts it again.
                self._descriptor = self._open()
        except OSError as error:
            self.arrivals.put(error)

    def _read_until_silence(self) -> None:
        heard_at_s = time.monotonic()
        while not self._stopping.is_set():
            try:
                data = os.read(self._descriptor, MAX_RECORD_BYTES)  # the driver ignores a smaller size
            except BlockingIOError:  # a pipe; the driver blocks regardless
                select.select([self._descriptor], [], [], _IDLE_S)
                continue
            if not data:
                replaced = not os.path.samestat(os.fstat(self._descriptor), os.stat(self._path))  # noqa: PTH116
                if replaced or time.monotonic() - heard_at_s > REARM_AFTER_S:
                    return
                self._stopping.wait(_IDLE_S)
                continue
            heard_at_s = time.monotonic()
            if self.arrivals.qsize() < MAX_WAITING_READS:
                self.arrivals.put(data)
            else:
                self.dropped += 1

    def stop(self) -> None:
        """A read that the driver is blocking ends by itself within 5 s; that is not waited for."""
        self._stopping.set()
        self.join(10 * _IDLE_S)


class AtherosSource(DeviceSource):
    def __init__(self, url: SplitResult) -> None:
        url_options(url, {})
        self._path = url_device_path(url, DEFAULT_PATH)
        super().__init__(f"atheros://{self._path}", AtherosDecoder(length_last=True))

    def _open(self, opened: ExitStack) -> None:
        self._reader, self._dropped = _NodeReader(self._path), 0
        self._reader.start()
        opened.callback(self._reader.stop)

    def _remedy(self, error: OSError) -> str:
        return {
            errno.EACCES: "Give the user read access to the node",
            errno.EAGAIN: "Close the other program that has the node open",
        }.get(error.errno or 0, "Check that the CSI Tool's ath9k driver is loaded")

    def _receive(self, timeout_s: float) -> Batch:
        arrivals = self._reader.arrivals
        reads: list[bytes] = []
        with suppress(queue.Empty):
            while len(reads) < MAX_WAITING_READS:
                arrival = arrivals.get(timeout=0 if reads else timeout_s)
                if isinstance(arrival, bytes):
                    reads.append(arrival)
                elif reads:
                    arrivals.put(arrival)  # what came before the fault goes out first
                    break
                else:
                    raise arrival
        if newly_dropped := self._reader.dropped - self._dropped:
            self._dropped += newly_dropped
            self.skipped["not read in time"] += newly_dropped
        return self.decoder.feed(b"".join(reads))
