"""A capture file played as if it were a device."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from firmware_bridge.capture import Capture
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, first_time_s, last_time_s, split_batch
from firmware_bridge.screening import PacketScreen

_SHORTEST_SLEEP_S = 0.01  # fast captures are handed over in small batches, not packet by packet
_LOOP_GAP_S = 0.1


class Playable(Protocol):
    """Any capture that yields batches. A slow one may yield empty ones, so that its reader is not held up."""

    @property
    def skipped(self) -> Counter[str]: ...

    @property
    def separate_scans(self) -> bool:
        """Whether it holds scans in no order, each under a time of its own. Each is located by itself."""

    def __iter__(self) -> Iterator[Batch]: ...


class ReplaySource(Source):
    """Plays at `speed` times the recorded pace; 0 is as fast as the reader takes it."""

    def __init__(self, capture: Playable, *, speed: float = 1.0, loop: bool = False) -> None:
        self._capture, self.separate_scans = capture, capture.separate_scans
        self._batches = _looped(capture) if loop else iter(capture)
        self._speed = speed
        self._waiting: Batch = []
        self._started: tuple[float, float] | None = None  # (monotonic time, capture time)

    @property
    def skipped(self) -> Counter[str]:
        """When looping, the counts cover only the current pass."""
        return self._capture.skipped

    @property
    def screen(self) -> PacketScreen | None:
        return _screen_of(self._capture)

    def read(self, timeout_s: float) -> Batch:
        following = self._waiting if self._waiting else next(self._batches, None)
        if following is None:
            left_s = self._silence_left_s()
            time.sleep(min(left_s, timeout_s))
            self.finished = not left_s
            return []
        self._waiting = following
        if not self._waiting or self._speed == 0:
            batch, self._waiting = self._waiting, []
            return batch
        next_s = first_time_s(self._waiting)
        self._started = started_s, first_s = self._started or (time.monotonic(), next_s)
        wait_s = started_s + (next_s - first_s) / self._speed - time.monotonic()
        if wait_s > 0:
            time.sleep(min(max(wait_s, _SHORTEST_SLEEP_S), timeout_s))
        now_s = first_s + (time.monotonic() - started_s) * self._speed
        batch, self._waiting = split_batch(self._waiting, now_s)
        return batch

    def close(self) -> None:
        self._batches, self._waiting, self._started = iter(()), [], None

    def _silence_left_s(self) -> float:
        """The time still to play after the last good packet. Screened-out packets take time too, as they do live."""
        if not (self._started and self.screen):
            return 0.0
        started_s, first_s = self._started
        return max(0.0, started_s + (self.screen.newest_s - first_s) / self._speed - time.monotonic())


def _screen_of(capture: Playable) -> PacketScreen | None:
    return capture.screen if isinstance(capture, Capture) else None


def _looped(capture: Playable) -> Iterator[Batch]:
    """The capture over and over, with time running on."""
    shift_s = 0.0
    while True:
        first_s, last_s = None, 0.0
        for batch in capture:
            if batch and first_s is None:
                first_s = first_time_s(batch)
            last_s = last_time_s(batch) if batch else last_s
            yield [replace(packets, time_s=packets.time_s + shift_s) for packets in batch]
        if first_s is None:
            return
        if screen := _screen_of(capture):  # or a frozen capture's first packets would come back at once
            last_s = max(last_s, screen.newest_s)
        shift_s += last_s - first_s + _LOOP_GAP_S
