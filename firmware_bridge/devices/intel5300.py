"""The Intel 5300 under the Linux 802.11n CSI Tool.

A record is a big-endian u16 length, a code and a body. Code 0xbb carries CSI; code 0xc1 carries the 802.11
frame that the next CSI came from, and is the only place where the sender is named.
"""

import re
from functools import cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.packets import UNNAMED_SENDER, Batch, Layout, Packets

CSI_CODE, FRAME_CODE = 0xBB, 0xC1
RATE_HT, RATE_40_MHZ = 0x100, 0x800
RSSI_OFFSET_DB = 44
MAX_RECORD_BYTES = 8192  # above the card's largest frame
SUBCARRIERS_20_MHZ = (*range(-28, 0, 2), *range(-1, 28, 2), 28)
SUBCARRIERS_40_MHZ = tuple(range(-58, 59, 4))
HEADER = np.dtype(
    [
        ("length", ">u2"),
        ("code", "u1"),
        ("time_us", "<u4"),
        ("counter", "<u2"),
        ("reserved", "<u2"),
        ("rx", "u1"),
        ("tx", "u1"),
        ("rssi", "u1", 3),
        ("noise_dbm", "i1"),
        ("agc_db", "u1"),
        ("antenna_order", "u1"),
        ("matrix_bytes", "<u2"),
        ("rate", "<u2"),
    ]
)
_TONES = 30
_FRAME_SENDER = slice(13, 19)  # within a 0xc1 record


def matrix_bytes(chains: int) -> int:
    return (_TONES * (16 * chains + 3) + 7) // 8


@cache
def value_bit_offsets(rx: int, tx: int) -> NDArray[np.intp]:
    """[rx, tx, tone, (real, imaginary)]: where each 8-bit value starts. Three spare bits lead each tone."""
    chain = np.arange(rx * tx).reshape(rx, tx, 1, 1)
    return np.arange(_TONES)[:, None] * (16 * rx * tx + 3) + 3 + 16 * chain + np.array([0, 8])


# The antenna counts fix the matrix length, which makes a signature to find records by after damage.
_CSI_RECORD = re.compile(
    rb"[\x00-\x1f].\xbb.{8}(?:%s).."
    % b"|".join(
        re.escape(bytes([rx, tx])) + rb".{6}" + re.escape(matrix_bytes(rx * tx).to_bytes(2, "little"))
        for rx, tx in product((3, 2, 1), (1, 2, 3))
    ),
    re.DOTALL,
)


def unpack_matrices(
    matrices: NDArray[np.uint8], rx: int, tx: int, antenna_order: NDArray[np.uint8], *, wide: bool
) -> NDArray[np.complex64]:
    """[packet, matrix byte] to CSI [packet, rx, tx, tone], as `Packets` defines it."""
    offsets = value_bit_offsets(rx, tx).ravel()
    pairs = matrices[:, :-1] | (matrices[:, 1:].astype(np.uint16) << 8)
    values = (pairs.take(offsets >> 3, axis=1) >> (offsets & 7).astype(np.uint16)).astype(np.int8)
    physical = (antenna_order[:, None] >> np.arange(0, 2 * rx, 2)) & 3
    rows = np.argsort(physical, axis=1, kind="stable")
    values = values.reshape(len(matrices), rx, tx, 2 * _TONES)[np.arange(len(matrices))[:, None], rows]
    csi = values.astype(np.float32).view(np.complex64)
    if wide:
        csi[..., _TONES // 2 :] *= np.complex64(-1j)
    return csi


class Intel5300Decoder(Decoder):
    format = "intel5300"

    def __init__(self) -> None:
        super().__init__()
        self._pending = b""
        self._next_sender = UNNAMED_SENDER
        self._in_damage = False
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        # Other formats can hold the signature by chance, but not at the start or over and over.
        return bool(_CSI_RECORD.match(head)) or len(_CSI_RECORD.findall(head)) >= 2

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        data = self._pending + data
        starts, senders, used = self._find_records(data, final)
        self._pending = b"" if final else data[used:]
        if final and used < len(data) and not self._in_damage:
            self.skipped["cut off at the end"] += 1
        if final:
            self._in_damage = False
        self.records += len(starts)
        return self._decode(data, np.array(starts), np.array(senders)) if starts else []

    def _find_records(self, data: bytes, final: bool) -> tuple[list[int], list[str], int]:
        """Where CSI records start, who sent each, and how many bytes are dealt with."""
        starts: list[int] = []
        senders: list[str] = []
        at, size = 0, len(data)
        while at + 3 <= size:
            if self._in_damage:
                found = _CSI_RECORD.search(data, at)
                if not found:
                    return starts, senders, max(at, size - HEADER.itemsize)
                at, self._in_damage = found.start(), False
            length, code = data[at] << 8 | data[at + 1], data[at + 2]
            end = at + 2 + length
            sound = 0 < length <= MAX_RECORD_BYTES
            if sound and not final and end + HEADER.itemsize > size:
                break
            # A record that lost bytes has swallowed the next one's start, so its length leads nowhere.
            leads_on = end == size or (end + 3 <= size and data[end + 2] in (CSI_CODE, FRAME_CODE))
            if sound and not leads_on:
                sound = not _CSI_RECORD.search(data, at + 1, end + HEADER.itemsize - 1)
            if sound and end > size:
                break
            if sound and code == CSI_CODE:
                sound = bool(_CSI_RECORD.match(data, at, end)) and (
                    at + HEADER.itemsize + (data[at + 19] | data[at + 20] << 8) <= end
                )
            if not sound:
                self.skipped["damaged"] += 1
                at, self._in_damage, self._next_sender = at + 1, True, UNNAMED_SENDER
                continue
            if code == CSI_CODE:
                starts.append(at)
                senders.append(self._next_sender)
                self._next_sender = UNNAMED_SENDER
            elif code == FRAME_CODE:
                address = data[at : min(end, at + _FRAME_SENDER.stop)][_FRAME_SENDER]
                self._next_sender = address.hex(":") if len(address) == 6 else UNNAMED_SENDER
            else:
                self.skipped["unknown kind of record"] += 1
            at = end
        return starts, senders, at

    def _decode(self, data: bytes, starts: NDArray[np.intp], senders: NDArray[np.str_]) -> Batch:
        buffer = np.frombuffer(data, np.uint8)
        headers = sliding_window_view(buffer, HEADER.itemsize)[starts].view(HEADER)[:, 0]
        time_s = self._clock.seconds(headers["time_us"])
        power = np.where(headers["rssi"] > 0, 10 ** (headers["rssi"] / 10), 0).sum(axis=1)
        rssi_dbm = 10 * np.log10(np.where(power > 0, power, np.nan)) - RSSI_OFFSET_DB - headers["agc_db"]
        kinds = headers["rate"] & RATE_40_MHZ | headers["rx"] << 4 | headers["tx"]
        batch = []
        for kind in np.unique(kinds).tolist():
            rows = np.flatnonzero(kinds == kind)
            rx, tx, wide = kind >> 4 & 3, kind & 3, bool(kind & RATE_40_MHZ)
            matrices = sliding_window_view(buffer, matrix_bytes(rx * tx))[starts[rows] + HEADER.itemsize]
            batch.append(
                Packets(
                    Layout(rx, tx, SUBCARRIERS_40_MHZ if wide else SUBCARRIERS_20_MHZ),
                    unpack_matrices(matrices, rx, tx, headers["antenna_order"][rows], wide=wide),
                    time_s[rows],
                    senders[rows],
                    rssi_dbm[rows].astype(np.float32),
                )
            )
        return batch
