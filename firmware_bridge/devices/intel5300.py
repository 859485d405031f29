"""The Intel 5300 under the Linux 802.11n CSI Tool.

A record is a big-endian u16 length, a code and a body. Code 0xbb carries CSI; code 0xc1 carries the 802.11
frame that the next CSI came from, and is the only place where the stock logger names the sender. Modified
loggers add bytes of their own to a CSI record, before or after the matrix.
"""

import re
import struct
from functools import cache
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import tones
from firmware_bridge.devices.decoder import (
    DecodedCsi,
    Decoder,
    mac_addresses,
    rows_by_kind,
    to_batch,
    total_level_db,
    transmitters,
)
from firmware_bridge.devices.framing import Framer, Framing, Records, header_type
from firmware_bridge.packets import UNNAMED_SENDER, Batch, Layout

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
_Count = TypeVar("_Count", int, NDArray[np.int64])
_TONES = 30
_BODY_OFFSET = 3
# One modified logger puts 18 bytes before the matrix: the host's time, the sender's address and a count.
_STAMP = header_type(18, microseconds=(4, "<u4"), sender=(8, "(6,)u1"))
_MAX_LEAD_SEARCHED_BYTES = 64  # for a matrix that has added bytes on both sides


def matrix_bytes(chains: _Count) -> _Count:
    return (_TONES * (16 * chains + 3) + 7) // 8


@cache
def value_bit_offsets(rx: int, tx: int) -> NDArray[np.intp]:
    """[rx, tx, tone, (real, imaginary)]: where each 8-bit value starts. Three spare bits lead each tone."""
    chain = np.arange(rx * tx).reshape(rx, tx, 1, 1)
    return np.arange(_TONES)[:, None] * (16 * rx * tx + 3) + 3 + 16 * chain + np.array([0, 8])


@cache
def _physical_rows(rx: int) -> NDArray[np.intp]:
    """[antenna order, rx]: the matrix's rows in the order of their antennas, which two bits a row name."""
    return np.argsort((np.arange(256)[:, None] >> np.arange(0, 2 * rx, 2)) & 3, axis=1, kind="stable")


# The antenna counts fix the matrix length, which makes a signature to find records by after damage.
_CSI_RECORD = re.compile(
    rb"[\x00-\x1f].\xbb.{8}(?:%s).."
    % b"|".join(
        re.escape(bytes([rx, tx])) + rb".{6}" + re.escape(matrix_bytes(rx * tx).to_bytes(2, "little"))
        for rx, tx in product((3, 2, 1), (1, 2, 3))
    ),
    re.DOTALL,
)


def read_matrices(
    records: Records, rx: int, tx: int, antenna_order: NDArray[np.uint8], *, wide: bool
) -> tuple[Layout, NDArray[np.complex64]]:
    """CSI [packet, rx, tx, subcarrier], as `Packets` defines it, from the matrix that starts each record."""
    layout = Layout(rx, tx, SUBCARRIERS_40_MHZ if wide else SUBCARRIERS_20_MHZ)
    size, offsets = matrix_bytes(rx * tx), value_bit_offsets(rx, tx)[..., 0].ravel()
    matrices = records.leading(size + 3)
    # The 32 bits from every second byte on hold any real and imaginary part that start in those two bytes.
    words: NDArray[np.uint32] = np.ndarray((len(matrices), size // 2), "<u4", matrices, strides=(size + 3, 2))
    words = words.take(offsets >> 4, axis=1)
    words >>= (offsets & 15).astype(np.uint32)
    values = words.astype("<u2").view(np.int8)
    rows = _physical_rows(rx).take(antenna_order, 0)
    values = values.reshape(len(matrices), rx, tx, 2 * _TONES)[np.arange(len(matrices))[:, None], rows]
    csi = values.astype(np.float32).view(np.complex64).reshape(-1, rx * tx * _TONES)
    if wide:
        csi *= np.tile(tones.derotation(layout.subcarriers, 40), rx * tx)
    return layout, csi.reshape(-1, *layout.shape)


def _is_matrix(records: Records, rx: int, tx: int) -> NDArray[np.bool_]:
    """[record]: whether a matrix starts it. The card leaves the three spare bits of every tone at zero."""
    spare_bits = value_bit_offsets(rx, tx)[0, 0, :, :1] - np.array([3, 2, 1])
    spare_values = records.leading(matrix_bytes(rx * tx))[:, spare_bits >> 3] >> (spare_bits & 7) & 1
    return np.asarray(~spare_values.any(axis=(1, 2)))


def _bytes_before_matrix(bodies: Records, headers: NDArray[Any]) -> NDArray[np.int64]:
    """[record]: where the matrix starts in each body. Nothing says where a logger put its own bytes."""
    added_bytes = bodies.sizes - headers["matrix_bytes"]
    lead_bytes, longer = np.zeros(len(bodies), np.int64), np.flatnonzero(added_bytes)
    for kind in rows_by_kind(headers["rx"][longer], headers["tx"][longer]):
        rows = longer[kind]
        rx, tx = int(headers["rx"][rows[0]]), int(headers["tx"][rows[0]])
        for offset in (0, MAX_RECORD_BYTES, *range(1, _MAX_LEAD_SEARCHED_BYTES)):  # the two ends come first
            tried = np.minimum(offset, added_bytes[rows])
            found = _is_matrix(bodies[rows].after(tried), rx, tx)
            lead_bytes[rows[found]] = tried[found]
            if not len(rows := rows[~found]):
                break
    return lead_bytes


def _stamped_senders(bodies: Records, lead_bytes: NDArray[np.int64], senders: NDArray[np.str_]) -> None:
    """Fill in `senders` [record] from the bytes before each matrix, where those are a known stamp."""
    rows = np.flatnonzero(lead_bytes == _STAMP.itemsize)
    if len(rows):
        stamps = bodies[rows].headers(_STAMP)
        plausible = (stamps["microseconds"] < 10**6) & stamps["sender"].any(axis=1)
        senders[rows[plausible]] = mac_addresses(stamps["sender"][plausible])


def _codes(records: Records) -> NDArray[np.uint8]:
    return records.leading(_BODY_OFFSET)[:, -1]


def _csi_starts(data: bytes, start: int, stop: int) -> NDArray[np.int64]:
    """Every place in this stretch where a CSI record starts: `_CSI_RECORD`, but fast enough for all data."""
    codes = np.frombuffer(data, np.uint8)[start + _BODY_OFFSET - 1 : stop]
    starts = start + np.flatnonzero(codes == CSI_CODE).astype(np.int64)
    headers = Records(data, starts, starts * 0).headers(HEADER)
    rx, tx = headers["rx"].astype(np.int64), headers["tx"].astype(np.int64)
    return starts[(rx * tx > 0) & (rx <= 3) & (tx <= 3) & (headers["matrix_bytes"] == matrix_bytes(rx * tx))]


def _is_sound(records: Records) -> NDArray[np.bool_]:
    headers, ends = records.headers(HEADER), records.starts + records.sizes
    is_csi = headers["code"] == CSI_CODE
    # Only a CSI record has fields to check its length against, and even it may have bytes to spare.
    # But a length that is too long takes in the start of some later record.
    csi_starts = np.append(_csi_starts(records.data, int(records.starts[0]), int(ends[-1])), ends[-1])
    first, past_last = np.searchsorted(csi_starts, [records.starts, ends])
    sound = (past_last - first == is_csi) & (records.sizes >= _BODY_OFFSET)
    sound &= ~is_csi | (csi_starts[first] == records.starts)
    sound &= ~is_csi | (records.sizes - HEADER.itemsize >= headers["matrix_bytes"])
    unknown = ~is_csi & (headers["code"] != FRAME_CODE) & (ends + _BODY_OFFSET <= len(records.data))
    following = _codes(records[unknown].after(records.sizes[unknown]))
    sound[unknown] &= (following == CSI_CODE) | (following == FRAME_CODE)
    return sound


_FRAMING = Framing(struct.Struct(">H"), 2, 2 + MAX_RECORD_BYTES, _CSI_RECORD, _is_sound)


class Intel5300Decoder(Decoder):
    format = "intel5300"

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer(_FRAMING, self.skipped)
        self._next_sender = UNNAMED_SENDER
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        return _FRAMING.recognises(head)

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        earlier_damage = self.skipped["damaged"]
        records = self._framer.split(data, final=final)
        codes = _codes(records)
        known = self.passing({"unknown kind of record": (codes == CSI_CODE) | (codes == FRAME_CODE)})
        senders = self._senders(records, codes, known)
        if self.skipped["damaged"] > earlier_damage:  # it may lie after the last of these records
            self._next_sender = UNNAMED_SENDER
        records = records[codes == CSI_CODE]
        self.records += len(records)
        headers = records.headers(HEADER)
        rssi_dbm = total_level_db(headers["rssi"], headers["rssi"] > 0) - RSSI_OFFSET_DB - headers["agc_db"]
        wide = headers["rate"] & RATE_40_MHZ > 0
        bodies = records.after(HEADER.itemsize)
        lead_bytes = _bytes_before_matrix(bodies, headers)
        _stamped_senders(bodies, lead_bytes, senders)
        parts = []
        for rows in rows_by_kind(headers["rx"], headers["tx"], wide):
            rx, tx = int(headers["rx"][rows[0]]), int(headers["tx"][rows[0]])
            matrices, order = bodies[rows].after(lead_bytes[rows]), headers["antenna_order"][rows]
            parts.append(DecodedCsi(rows, *read_matrices(matrices, rx, tx, order, wide=wide[rows[0]])))
        return to_batch(parts, self._clock.seconds(headers["time_us"]), senders, rssi_dbm)

    def _senders(
        self, records: Records, codes: NDArray[np.uint8], known: NDArray[np.bool_]
    ) -> NDArray[np.str_]:
        """[CSI record]: a frame names the CSI that comes next, unless damage lies between them."""
        named = np.full(len(records) + 1, UNNAMED_SENDER, "U17")  # what each record leaves for the next
        named[0] = self._next_sender
        named[1:][codes == FRAME_CODE] = transmitters(records[codes == FRAME_CODE].after(_BODY_OFFSET))
        for row in np.flatnonzero(~known).tolist():
            named[row + 1] = named[row]
        named[:-1][records.starts != np.append(0, (records.starts + records.sizes)[:-1])] = UNNAMED_SENDER
        self._next_sender = named[-1]
        return named[:-1][codes == CSI_CODE]
