"""Boards' messages on their way from the network's thread, with the times at which they came."""

import time
from collections import Counter, deque
from threading import Event

_MOST_WAITING_BYTES = 32 * 2**20

Arrival = tuple[str, bytes | None, float]  # topic; the payload, unless it was oversized; monotonic time


class Inbox:
    def __init__(self, most_bytes: int, drops: Counter[str]) -> None:
        """most_bytes: of one message."""
        self._most_bytes, self._drops = most_bytes, drops
        self._waiting: deque[Arrival] = deque()
        self._arrived = Event()
        # Each has one writer, so none needs a lock.
        self._bytes_in = self._bytes_out = self._overloads = self._overloads_counted = 0

    def put(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:  # nobody knows how old it is
            return
        if self._bytes_in - self._bytes_out > _MOST_WAITING_BYTES:
            self._overloads += 1
            return
        arrival = (topic, payload if len(payload) <= self._most_bytes else None, time.monotonic())
        self._bytes_in += _size(arrival)
        self._waiting.append(arrival)
        if not self._arrived.is_set():
            self._arrived.set()

    def take(self, timeout_s: float) -> list[Arrival]:
        """What has come, as soon as there is any."""
        self._arrived.wait(max(timeout_s, 0))
        self._arrived.clear()
        arrivals = [self._waiting.popleft() for _ in range(len(self._waiting))]
        self._bytes_out += sum(map(_size, arrivals))
        if overloads := self._overloads - self._overloads_counted:
            self._drops["overload"] += overloads
            self._overloads_counted += overloads
        return arrivals


def _size(arrival: Arrival) -> int:
    return 200 + len(arrival[0]) + len(arrival[1] or b"")  # with Python's own overhead
