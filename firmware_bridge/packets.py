"""Packets of CSI, in the one form that every device's decoder gives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

WIFI_SPACING_HZ = 312_500.0
UNNAMED_SENDER = "unnamed"  # for captures that record no address


@dataclass(frozen=True)
class Layout:
    """The shape of one packet's channel. Packets can be compared only within a layout."""

    rx: int
    tx: int
    subcarriers: tuple[int, ...]  # signed bins, ascending, without null or junk bins
    spacing_hz: float = WIFI_SPACING_HZ
    has_phase: bool = True

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rx, self.tx, len(self.subcarriers)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.complex64 if self.has_phase else np.float32)

    def __str__(self) -> str:
        if self == LEVEL_ONLY:
            return "levels only"
        span_mhz = (self.subcarriers[-1] - self.subcarriers[0]) * self.spacing_hz / 1e6
        return (
            f"{self.rx} rx x {self.tx} tx x {len(self.subcarriers)} subcarriers over {span_mhz:.1f} MHz"
            + ("" if self.has_phase else ", amplitude only")
        )


# The layout of a bare level reading, as from a WiFi scan or a Bluetooth node. Its `csi` is 1, and says nothing.
LEVEL_ONLY = Layout(1, 1, (0,), has_phase=False)


@dataclass(frozen=True)
class Packets:
    """Packets of one layout, in the order of arrival.

    csi: [packet, rx, tx, subcarrier], complex64, or float32 without phase. Antennas are in physical order,
        the scale is the device's own, and 802.11's rotation of each 20 MHz block is undone.
    time_s: [packet], the capture's own clock, made steady: it never wraps or steps back.
    sender: [packet], a lower-case MAC address with colons, or a name.
    rssi_dbm: [packet], the level over all antennas; NaN where the device reports none.
    """

    layout: Layout
    csi: NDArray[Any]
    time_s: NDArray[np.float64]
    sender: NDArray[np.str_]
    rssi_dbm: NDArray[np.float32]
    carrier_hz: float | None = None

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | list[bool] | NDArray[Any]) -> "Packets":
        columns = self.csi[rows], self.time_s[rows], self.sender[rows], self.rssi_dbm[rows]
        return Packets(self.layout, *columns, self.carrier_hz)


# A batch holds the packets of one stretch of time, grouped by layout. The groups interleave in time and none
# is empty; the next batch starts no earlier than this one ends.
Batch = list[Packets]


def level_packets(time_s: ArrayLike, sender: ArrayLike, rssi_dbm: ArrayLike) -> Packets:
    """Readings that are only a level; each argument is [reading]. The readings of one scan share a time."""
    levels = np.asarray(rssi_dbm, np.float32)
    csi = np.ones((len(levels), *LEVEL_ONLY.shape), np.float32)
    return Packets(LEVEL_ONLY, csi, np.asarray(time_s, np.float64), np.asarray(sender, np.str_), levels)


def first_time_s(batch: Batch) -> float:
    return min(float(packets.time_s[0]) for packets in batch)


def last_time_s(batch: Batch) -> float:
    return max(float(packets.time_s[-1]) for packets in batch)


def split_batch(batch: Batch, time_s: float) -> tuple[Batch, Batch]:
    """The packets up to and at this time, and the later ones."""
    cuts = [(packets, int(np.searchsorted(packets.time_s, time_s, "right"))) for packets in batch]
    earlier = [packets[:cut] for packets, cut in cuts if cut]
    return earlier, [packets[cut:] for packets, cut in cuts if cut < len(packets)]


def join_batches(*batches: Batch) -> Batch:
    """One batch of these consecutive ones, with one group for each layout and carrier."""
    groups: dict[tuple[Layout, float | None], list[Packets]] = {}
    for packets in chain(*batches):
        groups.setdefault((packets.layout, packets.carrier_hz), []).append(packets)
    return [
        Packets(
            layout,
            np.concatenate([part.csi for part in parts]),
            np.concatenate([part.time_s for part in parts]),
            np.concatenate([part.sender for part in parts]),
            np.concatenate([part.rssi_dbm for part in parts]),
            carrier_hz,
        )
        for (layout, carrier_hz), parts in groups.items()
    ]


def sender_spelling(name: str) -> str:
    """A MAC address as captures spell it, however it was typed; any other name as it is."""
    digits = re.sub("[:.-]", "", name)
    return bytes.fromhex(digits).hex(":") if re.fullmatch("[0-9a-fA-F]{12}", digits) else name


def whole_instants(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same packets, regrouped so that those of one time are in one batch."""
    waiting: Batch = []
    for batch in batches:
        # Several boards' groups of one layout overlap in time, so they are out of order once they are joined.
        joined = [each[np.argsort(each.time_s, kind="stable")] for each in join_batches(waiting, batch)]
        earlier, waiting = split_batch(joined, np.nextafter(last_time_s(joined), -np.inf))
        if earlier:
            yield earlier
    if waiting:
        yield waiting
