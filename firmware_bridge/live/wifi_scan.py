"""An ordinary WiFi card as a source of levels: it scans, pauses, and scans again.

Only this source's own scans are used. Another program's may cover a few channels, and the access points on the
others would seem to be out of range.
"""

import errno
import os
import select
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Literal
from urllib.parse import SplitResult

from pyroute2.netlink import GENL_ID_CTRL, NETLINK_GENERIC, NLMSG_DONE, NLMSG_ERROR

from firmware_bridge.level_readings import IMPOSSIBLE_LEVEL, is_possible_level
from firmware_bridge.live import nl80211
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.urls import url_options
from firmware_bridge.packets import Batch, level_packets

# wpa_supplicant tries a refused scan again after 1 s, so a pause of 2 s always lets it in.
DEFAULT_PAUSE_S = 2.0
_BUSY_RETRY_S = 1.0
_LONGEST_SCAN_S = 30.0  # without a finished scan, the card is taken to be stuck
_TYPICAL_SCAN_S = 4.0  # of both bands; assumed until one has been timed
_KERNEL_TICK_S = 0.01  # the kernel counts a reading's age in these
_DATAGRAM_BYTES = 2**16
_SOL_NETLINK, _ADD_MEMBERSHIP = 270, 1
_OPTIONS = {
    "mhz": (r"[1-9][0-9]{3}(,[1-9][0-9]{3}){0,99}", "channels' frequencies, such as 2412,2437,2462"),
    "pause_s": (r"[0-9]{1,3}(\.[0-9]+)?", "a number of seconds under 1000"),
}


def open_generic_netlink() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)


class _ScanResults:
    """Gathers the kernel's list of access points, which also holds those that only earlier scans heard."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.levels_dbm: dict[str, float] = {}  # by BSSID

    def add(self, access_point: Any, scanned_for_s: float) -> None:
        """scanned_for_s: from the scan's start until its results were asked for."""
        address, level_mbm, age_ms = map(access_point.get_attr, ("BSSID", "SIGNAL_MBM", "SEEN_MS_AGO"))
        if age_ms is None or age_ms / 1000 > scanned_for_s + _KERNEL_TICK_S:
            return
        if not address or level_mbm is None:
            self.skipped["no level in dBm"] += 1
        elif not is_possible_level(level_mbm / 100):
            self.skipped[IMPOSSIBLE_LEVEL] += 1
        else:  # a hidden network is listed twice, with and without its name
            self.levels_dbm[address] = max(level_mbm / 100, self.levels_dbm.get(address, -1000.0))

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        """After a fault, half a list is dropped: the rest would count as not heard."""
        self.levels_dbm = {}
        return []


class WifiScanSource(DeviceSource):
    def __init__(
        self,
        interface: str,
        frequencies_mhz: Sequence[int] = (),
        pause_s: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """pause_s: between scans. By default it grows with their length, so that the card has time for traffic."""
        self._interface, self._frequencies_mhz, self._pause_s = interface, frequencies_mhz, pause_s
        self._now, self._results = clock, _ScanResults()
        self._sequence, self._next_scan_s = 0, 0.0
        self._note_scan_length(_TYPICAL_SCAN_S)
        super().__init__(f"wifi://{interface}", self._results)

    def _note_scan_length(self, length_s: float) -> None:
        pause_s = max(DEFAULT_PAUSE_S, length_s / 2) if self._pause_s is None else self._pause_s
        self.reading_lag_s, self.reading_interval_s = length_s, length_s + pause_s

    def _open(self, opened: ExitStack) -> None:
        try:
            self._index = socket.if_nametoindex(self._interface)
        except OSError:
            raise _os_error(errno.ENODEV) from None
        self._socket = opened.enter_context(open_generic_netlink())
        self._state: Literal["connecting", "pausing", "asking", "scanning", "listing"] = "connecting"
        self._give_up_s = max(self._now(), self._next_scan_s) + _LONGEST_SCAN_S
        self._socket.send(nl80211.family_request(self._next_sequence()))

    def _remedy(self, error: OSError) -> str:
        name = self._interface
        return {
            errno.EPERM: "Scanning needs root or CAP_NET_ADMIN, so use sudo or the service",
            errno.ENODEV: f"Check that {name} is a WiFi interface; `iw dev` lists them",
            errno.ENOENT: "This kernel has no WiFi driver loaded. Plug the card in",
            errno.ENETDOWN: f"Run `sudo rfkill unblock wifi` and `sudo ip link set {name} up`",
            errno.EOPNOTSUPP: f"{name} cannot scan as a monitor or an access point. Use a card in managed mode",
            errno.EINVAL: f"Give only frequencies that `iw list` shows for {name}, each once",
            errno.ETIMEDOUT: "No scan finishes. Stop any other program that scans all the time, or reload the driver",
        }.get(error.errno or 0, f"Try `sudo iw dev {name} scan`")

    def _receive(self, timeout_s: float) -> Batch:
        now_s = self._now()
        if self._state == "pausing" and now_s >= self._next_scan_s:
            self._state, self._started_s = "asking", now_s
            sequence = self._next_sequence()
            self._socket.send(
                nl80211.scan_request(self._family, sequence, self._index, self._frequencies_mhz)
            )
        elif self._state == "pausing":
            timeout_s = min(timeout_s, self._next_scan_s - now_s)
        while select.select([self._socket], [], [], timeout_s)[0]:
            timeout_s = 0
            for message in nl80211.messages_in(self._socket.recv(_DATAGRAM_BYTES)):
                if batch := self._handle(message):
                    return batch
        if now_s > self._give_up_s:
            raise _os_error(errno.ETIMEDOUT)
        return []

    def _handle(self, message: Any) -> Batch:
        kind, sequence = message["header"]["type"], message["header"]["sequence_number"]
        if sequence == 0:  # an event, of any program's scan on any card
            if self._state == "scanning" and message.get_attr("IFINDEX") == self._index:
                self._on_event(message["cmd"])
        elif sequence != self._sequence:
            pass
        elif kind == NLMSG_ERROR:
            self._on_answer(abs(message["error"]))
        elif kind == GENL_ID_CTRL:
            self._family, group = nl80211.family_and_scan_group(message)
            self._socket.setsockopt(_SOL_NETLINK, _ADD_MEMBERSHIP, group)
            self._state = "pausing"
        elif kind == NLMSG_DONE:
            return self._finish_scan()
        elif access_point := message.get_attr("BSS"):
            self._results.add(access_point, self._ended_s - self._started_s)
        return []

    def _on_answer(self, error_number: int) -> None:
        if not error_number:
            self._state = "scanning"
        elif error_number in (errno.EBUSY, errno.EAGAIN):  # the board is scanning, or joining a network
            self._pause_until(self._now() + _BUSY_RETRY_S)
        else:
            raise _os_error(error_number)

    def _on_event(self, command: int) -> None:
        if command == nl80211.SCAN_ABORTED:
            self.skipped["aborted scan"] += 1
            self._pause_until(self._now() + DEFAULT_PAUSE_S)
        elif command == nl80211.NEW_SCAN_RESULTS:
            self._state, self._ended_s = "listing", self._now()
            self._socket.send(nl80211.results_request(self._family, self._next_sequence(), self._index))

    def _finish_scan(self) -> Batch:
        levels_dbm = self._results.levels_dbm
        self._note_scan_length(self._ended_s - self._started_s)
        self._pause_until(self._started_s + self.reading_interval_s)
        self._give_up_s = self._next_scan_s + _LONGEST_SCAN_S
        if not levels_dbm:
            return []
        return [level_packets([self._ended_s] * len(levels_dbm), list(levels_dbm), list(levels_dbm.values()))]

    def _pause_until(self, time_s: float) -> None:
        self._state, self._next_scan_s, self._results.levels_dbm = "pausing", time_s, {}

    def _next_sequence(self) -> int:
        self._sequence += 1
        return self._sequence


def _os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def open_wifi(url: SplitResult) -> WifiScanSource:
    interface = url.netloc
    if not 0 < len(interface.encode()) < 16 or not interface.isprintable() or url.path.strip("/"):
        raise ValueError("expected the name of a WiFi interface")
    options = url_options(url, _OPTIONS)
    frequencies_mhz = sorted({int(each) for each in options["mhz"].split(",")}) if "mhz" in options else []
    return WifiScanSource(
        interface, frequencies_mhz, float(options["pause_s"]) if "pause_s" in options else None
    )
