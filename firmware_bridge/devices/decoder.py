"""The base class of decoders, and the helpers with which they assemble packets."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices.framing import Records
from firmware_bridge.packets import UNNAMED_SENDER, Batch, Layout, Packets

_TRANSMITTER_OFFSET, _ADDRESS_BYTES = 10, 6  # in an 802.11 frame


class UnusableRecordError(Exception):
    """A record cannot be decoded. The message is the reason under which it is counted as skipped."""


class Decoder(ABC):
    """Turns a device's byte stream, cut anywhere, into packets. Damage is counted and skipped."""

    format: ClassVar[str]

    def __init__(self) -> None:
        self.records = 0  # whole records that carry CSI
        self.skipped: Counter[str] = Counter()  # by reason
        self.why_no_level = ""  # with the remedy, once packets have come without a level for a known reason

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool:
        """Whether a file that starts with these bytes is in this format."""

    @abstractmethod
    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        """Decode what is complete and keep the rest. With `final`, no record continues past `data`."""

    def passing(self, checks: dict[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """[record]: whether each passes all checks. A record that fails is counted under its first failed check."""
        passed = np.ones_like(next(iter(checks.values())))
        for reason, passes in checks.items():
            if failures := int(np.count_nonzero(passed & ~passes)):
                self.skipped[reason] += failures
            passed &= passes
        return passed


class DecodedCsi(NamedTuple):
    """The CSI of some of the packets that arrived together, as `Packets` defines it."""

    rows: NDArray[np.intp]  # [packet], ascending
    layout: Layout
    csi: NDArray[np.complex64]
    carrier_hz: float | None = None


def to_batch(
    parts: Iterable[DecodedCsi], time_s: NDArray[np.float64], sender: NDArray[np.str_], rssi_dbm: NDArray[Any]
) -> Batch:
    """One group for each layout and carrier. The parts' rows index the three [packet] arrays."""
    groups: dict[tuple[Layout, float | None], list[DecodedCsi]] = defaultdict(list)
    for part in parts:
        groups[part.layout, part.carrier_hz].append(part)
    batch = []
    for (layout, carrier_hz), alike in groups.items():
        rows, csi = alike[0].rows, alike[0].csi
        if len(alike) > 1:
            rows = np.concatenate([part.rows for part in alike])
            arrival = rows.argsort()
            rows, csi = rows[arrival], np.concatenate([part.csi for part in alike])[arrival]
        level_dbm = rssi_dbm[rows].astype(np.float32)
        batch.append(Packets(layout, csi, time_s[rows], sender[rows], level_dbm, carrier_hz))
    return batch


def rows_by_kind(*columns: NDArray[Any]) -> Iterator[NDArray[np.intp]]:
    """The rows, ascending, of each combination of values that occurs in the [record] columns."""
    varying = [column for column in columns if (column != column[:1]).any()]
    if varying:
        order = np.lexsort(varying)
        changes = np.any([column[order][1:] != column[order][:-1] for column in varying], axis=0)
        yield from np.split(order, np.flatnonzero(changes) + 1)
    elif len(columns[0]):
        yield np.arange(len(columns[0]))


def total_level_db(chain_db: NDArray[Any], present: NDArray[np.bool_]) -> NDArray[np.float64]:
    """[packet, chain] levels to [packet], as the sum of their powers; NaN where no chain is present."""
    power = (np.exp(chain_db * (np.log(10) / 10)) * present).sum(axis=1, dtype=np.float64)
    return 10 * np.log10(np.where(power > 0, power, np.nan))


def mac_addresses(octets: NDArray[np.uint8]) -> NDArray[np.str_]:
    """[record, 6] to [record] text."""
    text = (octets.tobytes().hex(":") + ":").encode("utf-32-le")
    return np.frombuffer(text, "<U18", len(octets)).astype("U17")


def transmitters(frames: Records) -> NDArray[np.str_]:
    """[record]: who sent each 802.11 frame. An acknowledgement is too short to say."""
    addresses = frames.after(_TRANSMITTER_OFFSET)
    senders = mac_addresses(addresses.leading(_ADDRESS_BYTES))
    senders[addresses.sizes < _ADDRESS_BYTES] = UNNAMED_SENDER
    return senders
