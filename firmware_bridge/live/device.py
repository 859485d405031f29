"""The base class of live sources. A device may disappear and come back at any time; that is never fatal."""

import logging
import time
from abc import abstractmethod
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, Protocol

from firmware_bridge.clock import LiveClock
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, first_time_s, last_time_s
from firmware_bridge.screening import PacketScreen

RETRY_S = 0.5
_log = logging.getLogger(__name__)


class Feed(Protocol):
    """The part of a decoder that a live source uses."""

    skipped: Counter[str]

    def feed(self, data: bytes, *, final: bool = False) -> Batch: ...


class Fault(NamedTuple):
    error: OSError
    remedy: str

    @property
    def cause(self) -> str:
        return self.error.strerror or str(self.error)


class DeviceSource(Source):
    """Opens the device at once. Any OSError closes it, is logged once, and leads to attempts to reopen it."""

    def __init__(self, name: str, decoder: Feed) -> None:
        self.name, self.decoder = name, decoder
        self.fault: Fault | None = None  # the latest, until packets come again
        self._opened: ExitStack | None = None
        self._retry_at_s = 0.0  # on the monotonic clock
        self._logged_faults: set[str] = set()
        self.clock, self._logged_stuck_clock = LiveClock(), False
        # Packets that are separated from IQ samples have been judged by the separator.
        self._screen = PacketScreen(decoder.skipped) if isinstance(decoder, Decoder) else None
        self._try_to_open()

    @abstractmethod
    def _open(self, opened: ExitStack) -> None:
        """Open the device, and put on `opened` whatever closes it."""

    @abstractmethod
    def _receive(self, timeout_s: float) -> Batch:
        """Wait for data once, and decode it. The batch may be empty."""

    def _remedy(self, error: OSError) -> str:
        return "Check the device"

    @property
    def skipped(self) -> Counter[str]:
        return self.decoder.skipped

    @property
    def screen(self) -> PacketScreen | None:
        return self._screen

    def read(self, timeout_s: float) -> Batch:
        deadline_s = time.monotonic() + timeout_s
        while True:
            if batch := self._attempt(max(0.0, deadline_s - time.monotonic())):
                if self._logged_faults:
                    self._logged_faults.clear()
                    self.fault = None
                    _log.info("%s: packets are arriving.", self.name)
                batch = self._timed(batch)
                if sound := self._screen.passing(batch) if self._screen else batch:
                    return sound
            else:
                self.clock.note_silence(time.monotonic())
            if time.monotonic() >= deadline_s:
                return []

    def close(self) -> None:
        opened, self._opened, self._retry_at_s = self._opened, None, float("inf")
        if opened:
            opened.close()

    def _attempt(self, timeout_s: float) -> Batch:
        if self._opened is None:
            time.sleep(max(0.0, min(timeout_s, self._retry_at_s - time.monotonic())))
            if time.monotonic() >= self._retry_at_s:
                self._try_to_open()
            return []
        try:
            return self._receive(timeout_s)
        except OSError as error:
            self._give_up_for_now(error)
            return self.decoder.feed(b"", final=True)

    def _try_to_open(self) -> None:
        self._opened = ExitStack()
        try:
            self._open(self._opened)
        except OSError as error:
            self._give_up_for_now(error)

    def _give_up_for_now(self, error: OSError) -> None:
        self.close()
        self._retry_at_s = time.monotonic() + RETRY_S
        self.fault = fault = Fault(error, self._remedy(error))
        if fault.remedy not in self._logged_faults:
            self._logged_faults.add(fault.remedy)
            _log.warning("%s: %s. %s; trying again meanwhile.", self.name, fault.cause, fault.remedy)

    def _timed(self, batch: Batch) -> Batch:
        shift_s = self.clock.shift_s(first_time_s(batch), last_time_s(batch), time.monotonic())
        if self.clock.is_stuck and not self._logged_stuck_clock:
            self._logged_stuck_clock = True
            _log.warning("%s: the device's clock is stuck, so packets are timed as they arrive.", self.name)
        return [replace(packets, time_s=packets.time_s + shift_s) for packets in batch] if shift_s else batch
