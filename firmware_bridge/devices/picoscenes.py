"""PicoScenes files, which wrap the matrix of any of several cards, or of a software radio."""

import math
import re
import struct

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import atheros, ax200, intel5300
from firmware_bridge.devices import picoscenes_frames as frames
from firmware_bridge.devices.decoder import DecodedCsi, Decoder, UnusableRecordError, to_batch, transmitters
from firmware_bridge.devices.framing import Framer, Framing, Records, header_type
from firmware_bridge.devices.picoscenes_frames import MatrixHeader
from firmware_bridge.packets import Batch, Layout

MAX_RECORD_BYTES = 2**24  # a software radio's frame can hold its baseband samples
_MAGIC = 0x20150315
_START = header_type(8, magic=(4, "<u4"))
# Injected 802.11 frames carry the magic too, so the signature reaches to the first segment's name.
_SIGNATURE = re.compile(rb"...\0\x15\x03\x15\x20.\0.(?:..)?..\0\0[\x03-\x20][A-Z][A-Za-z]{2}", re.DOTALL)
_FRAMING = Framing(
    struct.Struct("<I"),
    4,
    MAX_RECORD_BYTES,
    _SIGNATURE,
    lambda records: records.headers(_START)["magic"] == _MAGIC,
)
_ARRAY_TYPES = {b"CD@C": "<c16", b"CF C": "<c8"}  # complex, bits, first axis fastest
_MISMATCH = "antenna counts do not match the CSI"


class PicoScenesDecoder(Decoder):
    format = "picoscenes"

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer(_FRAMING, self.skipped)
        self._clock: SteadyClock | None = None
        self._latest_s: float | None = None

    @staticmethod
    def recognises(head: bytes) -> bool:
        return struct.pack("<I", _MAGIC) in head and _FRAMING.recognises(head)

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        records = self._framer.split(data, final=final)
        times_us, rssi_dbm = np.zeros(len(records), np.uint64), np.zeros(len(records))
        mpdu_starts = np.zeros(len(records), np.int64)
        parts = []
        for structure, rows in frames.by_structure(records, self.skipped):
            alike, matrix = records[rows], structure.matrix
            try:
                layout, csi = _read_matrices(alike.after(structure.matrix_start), matrix, structure.preamble)
            except UnusableRecordError as reason:
                self.skipped[str(reason)] += len(rows)
                continue
            times_us[rows], rssi_dbm[rows] = structure.times_us(alike), structure.rssi_dbm(alike)
            mpdu_starts[rows] = structure.mpdu_start
            if structure.preamble:  # the cards' values are integers
                finite = np.asarray(np.isfinite(csi).all(axis=(1, 2, 3)))
                self.passing({"values that are not numbers": finite})
                rows, csi = rows[finite], csi[finite]
            if len(rows):
                self.records += len(rows)
                parts.append(DecodedCsi(rows, layout, csi, float(matrix.carrier_hz) or None))
        return to_batch(parts, self._seconds(times_us), transmitters(records.after(mpdu_starts)), rssi_dbm)

    def _seconds(self, times_us: NDArray[np.uint64]) -> NDArray[np.float64]:
        """A frame without a time takes the one before it; at the start of the file, the one after it."""
        timed = times_us > 0
        if not timed.any():
            return np.full(len(times_us), self._latest_s or 0.0)
        self._clock = self._clock or SteadyClock(wraps=int(times_us[timed][0]) < 2**32)
        known_s = self._clock.seconds(times_us[timed])
        before_s, self._latest_s = self._latest_s or known_s[0], float(known_s[-1])
        return np.append(before_s, known_s)[timed.cumsum()]


def _read_matrices(
    records: Records, matrix: MatrixHeader, preamble: bytes
) -> tuple[Layout, NDArray[np.complex64]]:
    rx, tx, wide = matrix.rx, matrix.tx + matrix.extra_streams, matrix.width_mhz == 40
    if not rx or not tx:
        raise UnusableRecordError(_MISMATCH)
    if matrix.device == frames.INTEL_5300:
        # The card sounds as many streams as its matrix has room for, whatever the frame was sent with.
        for tx in (1, 2, 3):
            if rx <= 3 and matrix.size == intel5300.matrix_bytes(rx * tx):
                order = np.full(len(records), matrix.antenna_order, np.uint8)
                return intel5300.read_matrices(records, rx, tx, order, wide=wide)
    elif matrix.device == frames.ATHEROS_9300:
        tx = matrix.size // atheros.matrix_bytes(rx * (114 if wide else 56))
        if rx <= 3 and 1 <= tx <= 3:
            return atheros.read_matrices(records, rx, tx, wide=wide)
    elif matrix.device in (frames.AX200, frames.AX210):
        if (matrix.is_he, matrix.tones) not in ax200.SIGNALS:
            raise UnusableRecordError("unknown number of subcarriers")
        if matrix.size == 4 * rx * matrix.tx * matrix.tones > 0:
            return ax200.read_matrices(records, rx, matrix.tx, matrix.tones, is_he=matrix.is_he)
    else:
        return _read_radio_matrices(records, matrix, preamble)
    raise UnusableRecordError(_MISMATCH)


def _read_radio_matrices(
    records: Records, matrix: MatrixHeader, preamble: bytes
) -> tuple[Layout, NDArray[np.complex64]]:
    """The receiver's own estimate: it has no junk bins, and the block rotation is taken to be undone."""
    bins = np.frombuffer(preamble, "<i2", matrix.tones).astype(int)
    value_type = _ARRAY_TYPES.get(preamble[-4:])
    if value_type is None or not matrix.spacing_hz or not len(bins) or (np.diff(bins) <= 0).any():
        raise UnusableRecordError("unknown kind of matrix")
    tx = matrix.tx + matrix.extra_streams
    layout = Layout(matrix.rx, tx, tuple(bins.tolist()), float(matrix.spacing_hz))
    # If the frame holds several estimates, only the first is read.
    size = math.prod(layout.shape) * np.dtype(value_type).itemsize
    if len(preamble) + size > matrix.size:
        raise UnusableRecordError(_MISMATCH)
    values = records.after(len(preamble)).leading(size).view(value_type)
    with np.errstate(over="ignore", invalid="ignore"):
        return layout, values.astype(np.complex64).reshape(-1, *layout.shape)
