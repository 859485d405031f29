"""Intel's AX200 and AX210 under FeitCSI. A record is the card's own header, then its matrix."""

import re
import struct

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import ax200
from firmware_bridge.devices.decoder import (
    DecodedCsi,
    Decoder,
    mac_addresses,
    rows_by_kind,
    to_batch,
    total_level_db,
)
from firmware_bridge.devices.framing import Framer, Framing, Records, header_type
from firmware_bridge.packets import Batch

HEADER = header_type(
    272,
    matrix_bytes=(0, "<u4"),
    rx=(46, "u1"),
    tx=(47, "u1"),
    tones=(52, "<u4"),
    rssi_minus_dbm=(60, "(2,)<u4"),
    sender=(68, "(6,)u1"),
    time_us=(ax200.CLOCK_OFFSET, "<u4"),
    rate=(92, "<u4"),
)
_TONE_COUNTS = sorted({tone_count for _, tone_count in ax200.SIGNALS})
_MAX_CHAINS = 2
MAX_RECORD_BYTES = HEADER.itemsize + 4 * _MAX_CHAINS**2 * _TONE_COUNTS[-1]
_HE_FORMAT = 4
SIGNATURE = re.compile(
    rb"..\0\0.{42}[\x01\x02]{2}.{4}(?:%s)" % b"|".join(re.escape(struct.pack("<I", n)) for n in _TONE_COUNTS),
    re.DOTALL,
)


def has_sound_header(records: Records) -> NDArray[np.bool_]:
    headers = records.headers(HEADER)
    values = headers["tones"].astype(np.int64) * headers["rx"] * headers["tx"]
    chains = np.maximum(headers["rx"], headers["tx"])
    return (values > 0) & (headers["matrix_bytes"] == 4 * values) & (chains <= _MAX_CHAINS)


_FRAMING = Framing(struct.Struct("<I"), HEADER.itemsize, MAX_RECORD_BYTES, SIGNATURE, has_sound_header)


class FeitCsiDecoder(Decoder):
    format = "feitcsi"
    _framing = _FRAMING
    _header_start, _matrix_start = 0, HEADER.itemsize  # within a record

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer(self._framing, self.skipped)
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        """Other tools log the card's header too, with bytes of their own that would shift the matrix.

        So where there are several records, at least one must end just where another starts.
        """
        starts = np.array([found.start() for found in SIGNATURE.finditer(head)], np.int64)
        if len(starts) < 2:
            return starts.tolist() == [0]
        matrix_bytes = Records(head, starts, starts * 0).headers(HEADER)["matrix_bytes"]
        return bool(np.isin(starts + HEADER.itemsize + matrix_bytes, starts).any())

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        records = self._framer.split(data, final=final)
        headers = records.after(self._header_start).headers(HEADER)
        he_frames = headers["rate"] >> 8 & 7 == _HE_FORMAT
        parts = []
        for rows in rows_by_kind(headers["rx"], headers["tx"], headers["tones"], he_frames):
            rx, tx, tone_count = (int(headers[field][rows[0]]) for field in ("rx", "tx", "tones"))
            is_he = bool(he_frames[rows[0]])
            if (is_he, tone_count) not in ax200.SIGNALS:
                self.skipped["unknown number of subcarriers"] += len(rows)
                continue
            self.records += len(rows)
            matrices = records[rows].after(self._matrix_start)
            parts.append(DecodedCsi(rows, *ax200.read_matrices(matrices, rx, tx, tone_count, is_he=is_he)))
        below_dbm = headers["rssi_minus_dbm"].astype(float)
        rssi_dbm = total_level_db(-below_dbm, (below_dbm > 0) & (below_dbm < 128))
        time_s = self._clock.seconds(headers["time_us"])
        return to_batch(parts, time_s, mac_addresses(headers["sender"]), rssi_dbm)
