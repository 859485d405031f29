"""PicoScenes files, which wrap the matrix of any of several cards, or of a software radio."""

import math
import re
import struct
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import atheros, ax200, intel5300
from firmware_bridge.devices import picoscenes_frames as frames
from firmware_bridge.devices.decoder import Channels, Decoder, to_batch
from firmware_bridge.devices.framing import Framer, Framing, Records, header_type
from firmware_bridge.devices.picoscenes_frames import Frame, Matrix, UnusableFrameError
from firmware_bridge.devices.senders import transmitters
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
_ARRAY_SIZE_CODES = {b"BBv1": "I", b"BBv2": "Q"}
_ARRAY_TYPES = {b"CD@C": "<c16", b"CF C": "<c8"}  # complex, bits, first axis fastest
_MISMATCH = "antenna counts do not match the CSI"


class PicoScenesDecoder(Decoder):
    format = "picoscenes"

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer(_FRAMING, self.skipped)
        self._clock: SteadyClock | None = None
        self._latest_time_us = 0

    @staticmethod
    def recognises(head: bytes) -> bool:
        return struct.pack("<I", _MAGIC) in head and _FRAMING.recognises(head)

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        records = self._framer.split(data, final=final)
        parsed: list[Frame] = []
        ends = []
        kinds: dict[tuple[Matrix, bytes], list[int]] = defaultdict(list)
        for start, end in zip(
            records.starts.tolist(), (records.starts + records.sizes).tolist(), strict=True
        ):
            try:
                frame = frames.parse_frame(records.data, start, end)
            except UnusableFrameError as reason:
                self.skipped[str(reason)] += 1
                continue
            kinds[frame.matrix, _radio_preamble(records.data, frame)].append(len(parsed))
            parsed.append(frame)
            ends.append(end)
        if not parsed:
            return []
        _, matrix_starts, mpdu_starts, times_us, rssi_dbm = zip(*parsed, strict=True)
        matrices = Records(records.data, np.array(matrix_starts), np.array([f.matrix.size for f in parsed]))
        parts = []
        for (matrix, preamble), rows in kinds.items():
            try:
                layout, csi = _read_matrices(matrices[np.array(rows)], matrix, preamble)
            except UnusableFrameError as reason:
                self.skipped[str(reason)] += len(rows)
                continue
            finite = self.passing({"values that are not numbers": np.isfinite(csi).all(axis=(1, 2, 3))})
            if finite.any():
                parts.append(Channels(np.array(rows)[finite], layout, csi[finite], float(matrix.carrier_hz)))
        self.records += sum(len(part.rows) for part in parts)
        mpdus = Records(records.data, np.array(mpdu_starts), np.subtract(ends, mpdu_starts))
        return to_batch(parts, self._seconds(times_us), transmitters(mpdus), np.array(rssi_dbm))

    def _seconds(self, times_us: tuple[int, ...]) -> NDArray[np.float64]:
        """A frame without a time takes the one before it."""
        self._clock = self._clock or SteadyClock(wraps=times_us[0] < 2**32)
        filled = []
        for time_us in times_us:
            self._latest_time_us = time_us or self._latest_time_us
            filled.append(self._latest_time_us)
        return self._clock.seconds(np.array(filled, np.uint64))


def _radio_preamble(data: bytes, frame: Frame) -> bytes:
    """What a software radio puts before its values: their bins, then the array's sizes and type."""
    start, matrix = frame.matrix_start, frame.matrix
    array = start + 2 * matrix.tones
    size_code = _ARRAY_SIZE_CODES.get(data[array : array + 4])
    if size_code is None or 2 * matrix.tones + 5 > matrix.size:
        return b""
    return data[start : array + 5 + data[array + 4] * struct.calcsize("<" + size_code) + 4]


def _read_matrices(records: Records, matrix: Matrix, preamble: bytes) -> tuple[Layout, NDArray[np.complex64]]:
    rx, tx, wide = matrix.rx, matrix.tx + matrix.extra_streams, matrix.width_mhz == 40
    if not rx or not tx:
        raise UnusableFrameError(_MISMATCH)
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
            raise UnusableFrameError("unknown number of subcarriers")
        if matrix.size == 4 * rx * matrix.tx * matrix.tones > 0:
            return ax200.read_matrices(records, rx, matrix.tx, matrix.tones, is_he=matrix.is_he)
    elif preamble:
        return _read_radio_matrices(records, matrix, preamble)
    else:
        raise UnusableFrameError("unknown device")
    raise UnusableFrameError(_MISMATCH)


def _read_radio_matrices(
    records: Records, matrix: Matrix, preamble: bytes
) -> tuple[Layout, NDArray[np.complex64]]:
    """The receiver's own estimate: it has no junk bins, and the block rotation is taken to be undone."""
    bins = np.frombuffer(preamble, "<i2", matrix.tones).astype(int)
    value_type = _ARRAY_TYPES.get(preamble[-4:])
    if value_type is None or not matrix.spacing_hz or not len(bins) or (np.diff(bins) <= 0).any():
        raise UnusableFrameError("unknown kind of matrix")
    tx = matrix.tx + matrix.extra_streams
    layout = Layout(matrix.rx, tx, tuple(bins.tolist()), float(matrix.spacing_hz))
    size = (
        math.prod(layout.shape) * np.dtype(value_type).itemsize
    )  # of the first estimate, if there are several
    if len(preamble) + size > matrix.size:
        raise UnusableFrameError(_MISMATCH)
    values = records.after(len(preamble)).leading(size).view(value_type)
    with np.errstate(over="ignore", invalid="ignore"):
        return layout, values.astype(np.complex64).reshape(-1, *layout.shape)
