"""ath9k cards under the Atheros CSI Tool.

A record is a header, the CSI and the 802.11 frame, in the byte order of the host that captured it. In a file
its length comes first; from the device node it comes last.
"""

import re
import struct
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import tones
from firmware_bridge.devices.decoder import DecodedCsi, Decoder, rows_by_kind, to_batch, transmitters
from firmware_bridge.devices.framing import Framer, Framing, Records, header_type
from firmware_bridge.devices.tones import Phy
from firmware_bridge.packets import Batch, Layout

MAX_RECORD_BYTES = 20480  # the driver's buffer
NOISE_FLOOR_DBM = -95  # ath9k's nominal one; the card gives its level above this
_HEADER_BYTES, _LENGTH_BYTES = 25, 2
_ABSENT_RSSI = -128
_VALUE_BITS = 10
_SHAPE = rb"(?:\x00\x38|\x01\x72)[\x01-\x03]"  # width, tones and antennas
_SHAPE_OFFSET = 15


@cache
def _header(order: str) -> np.dtype[Any]:
    return header_type(
        _HEADER_BYTES,
        time_us=(0, order + "u8"),
        csi_bytes=(8, order + "u2"),
        channel_mhz=(10, order + "u2"),
        wide=(15, "u1"),
        tones=(16, "u1"),
        rx=(17, "u1"),
        tx=(18, "u1"),
        rssi_db=(19, "i1"),
        frame_bytes=(23, order + "u2"),
    )


def matrix_bytes(values: Any) -> Any:
    """For a number, or an array of numbers, of complex values."""
    return (2 * _VALUE_BITS * values + 7) // 8


@cache
def _value_bit_offsets(rx: int, tx: int, tone_count: int) -> NDArray[np.intp]:
    """Flat [rx, tx, tone, (real, imaginary)]. The card stores [tone, tx, rx, (imaginary, real)]."""
    stored = _VALUE_BITS * np.arange(tone_count * tx * rx * 2).reshape(tone_count, tx, rx, 2)
    return stored.transpose(2, 1, 0, 3)[..., ::-1].ravel()


def read_matrices(records: Records, rx: int, tx: int, *, wide: bool) -> tuple[Layout, NDArray[np.complex64]]:
    """CSI [packet, rx, tx, subcarrier], as `Packets` defines it, from the matrix that starts each record."""
    layout = Layout(rx, tx, tones.subcarriers(Phy.HT, 40 if wide else 20))
    offsets = _value_bit_offsets(*layout.shape)
    matrices = records.leading(matrix_bytes(len(offsets) // 2))
    pairs = matrices[:, :-1] | (matrices[:, 1:].astype(np.uint16) << 8)
    # Shifting a value to the top of its pair of bytes and back again extends its sign.
    at_top = pairs.take(offsets >> 3, axis=1) << (16 - _VALUE_BITS - (offsets & 7)).astype(np.uint16)
    values = at_top.view(np.int16) >> (16 - _VALUE_BITS)
    csi = values.astype(np.float32).view(np.complex64).reshape(-1, *layout.shape)
    if wide:
        csi *= tones.derotation(layout.subcarriers, 40)
    return layout, csi


def _is_sound(order: str, header_offset: int, records: Records) -> NDArray[np.bool_]:
    headers = records.after(header_offset).headers(_header(order))
    body_bytes = _HEADER_BYTES + headers["csi_bytes"].astype(int) + headers["frame_bytes"]
    length_offset = 0 if header_offset else np.minimum(body_bytes, MAX_RECORD_BYTES)
    stated_bytes = records.after(length_offset).headers(np.dtype(order + "u2"))
    return (stated_bytes == body_bytes) & (headers["tones"] == np.where(headers["wide"], 114, 56))


def _sound_records(data: bytes, header_offset: int) -> Iterator[tuple[int, str]]:
    """Where records start, and in which byte order their lengths add up."""
    for shape in re.compile(_SHAPE).finditer(data, header_offset + _SHAPE_OFFSET):
        start = shape.start() - _SHAPE_OFFSET - header_offset
        record = Records.of([data[start : start + MAX_RECORD_BYTES]])
        if record.sizes[0] >= _HEADER_BYTES + _LENGTH_BYTES:
            yield from ((start, order) for order in "<>" if _is_sound(order, header_offset, record)[0])


class AtherosDecoder(Decoder):
    format = "atheros"

    def __init__(self, *, length_last: bool = False) -> None:
        super().__init__()
        self._header_offset = 0 if length_last else _LENGTH_BYTES
        self._head = b""
        self._order = "<"
        self._framer: Framer | None = None
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        starts = [start for start, _ in islice(_sound_records(head, _LENGTH_BYTES), 2)]
        return len(starts) == 2 or starts in ([0], [1])

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        if self._framer is None:
            data = self._from_first_record(data)
        if self._framer is None:
            return []
        records = self._framer.split(data, final=final).after(self._header_offset)
        headers = records.headers(_header(self._order))
        rx, tx = headers["rx"].astype(int), headers["tx"].astype(int)
        fits = headers["csi_bytes"] >= matrix_bytes(rx * tx * headers["tones"])
        usable = self.passing(
            {
                "no CSI in the record": headers["csi_bytes"] > 0,
                "antenna counts do not match the CSI": fits & (rx >= 1) & (rx <= 3) & (tx >= 1) & (tx <= 3),
            }
        )
        matrices, headers = records[usable].after(_HEADER_BYTES), headers[usable]
        self.records += len(headers)
        parts = []
        for rows in rows_by_kind(headers["rx"], headers["tx"], headers["wide"], headers["channel_mhz"]):
            first = headers[rows[0]]
            layout, csi = read_matrices(
                matrices[rows], int(first["rx"]), int(first["tx"]), wide=first["wide"]
            )
            # The record names the primary channel, but not on which side the other half of 40 MHz lies.
            carrier_hz = None if first["wide"] else 1e6 * int(first["channel_mhz"])
            parts.append(DecodedCsi(rows, layout, csi, carrier_hz))
        frames = Records(
            matrices.data, matrices.starts + headers["csi_bytes"], headers["frame_bytes"].astype(int)
        )
        rssi_db = np.where(headers["rssi_db"] == _ABSENT_RSSI, np.nan, headers["rssi_db"])
        time_s = self._clock.seconds(headers["time_us"])
        return to_batch(parts, time_s, transmitters(frames), rssi_db + NOISE_FLOOR_DBM)

    def _from_first_record(self, data: bytes) -> bytes:
        """Wait for a record that shows the byte order; then set up the framer, and return the stream."""
        data = self._head + data
        first = next(_sound_records(data, self._header_offset), None)
        self._head = b"" if first else data[-MAX_RECORD_BYTES:]
        if not first:
            return b""
        start, self._order = first
        if start > 1:  # some loggers begin with one byte that marks the order
            self.skipped["damaged"] += 1
        length_last = not self._header_offset
        framing = Framing(
            struct.Struct(self._order + ("8xH13xH" if length_last else "H")),
            _LENGTH_BYTES + _HEADER_BYTES * length_last,
            MAX_RECORD_BYTES,
            re.compile(b".{%d}%s" % (self._header_offset + _SHAPE_OFFSET, _SHAPE), re.DOTALL),
            partial(_is_sound, self._order, self._header_offset),
            checks_its_end=length_last,
        )
        self._framer = Framer(framing, self.skipped)
        return data[start:]
