"""The structure of PicoScenes frames: a header, named and versioned segments, then the 802.11 frame.

A file has few structures, so one frame of each is taken apart, and its offsets serve all that are like it.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices import ax200
from firmware_bridge.devices.decoder import UnusableRecordError
from firmware_bridge.devices.framing import Records, header_type

INTEL_5300, ATHEROS_9300, AX200, AX210 = 0x5300, 0x9300, 0x2000, 0x2100
_CARDS = (INTEL_5300, ATHEROS_9300, AX200, AX210)  # any other device is a software radio
_FRAME = struct.Struct("<8xHB")  # version, segments
_SEGMENT = struct.Struct("<IB")  # length, length of the name
_U16, _U32 = struct.Struct("<H"), struct.Struct("<I")
_CLOCKS = header_type(18, device=(2, "<u8"), unix_ns=(10, "<u8"))
_ARRAY_SIZE_BYTES = {b"BBv1": 4, b"BBv2": 8}
_FIRST_HE_FORMAT, _LAST_HE_FORMAT = 3, 4
# By version: device, format, MHz, carrier, spacing, tones, tx, rx, extra streams, antenna order, bytes.
_CSI_HEADERS = {
    1: struct.Struct("<HbHQ8xIHBBBBI"),
    2: struct.Struct("<HbHQ8xIHBBBB2xI"),
    3: struct.Struct("<HbHQ8xIHBBB2xB2xI"),
    4: struct.Struct("<HxbHQ8xIHBBB2xB2xI"),
    5: struct.Struct("<HxbHQ9x8xIHBBB2xB2xI"),
}
# By version of RxSBasic: how far from its end the noise floor and the level are.
_LEVELS_FROM_END = {1: 5, 2: 5, 3: 5, 4: 5, 5: 10}


class MatrixHeader(NamedTuple):
    """What the `CSI` segment says of its data."""

    device: int
    frame_format: int
    width_mhz: int
    carrier_hz: int
    spacing_hz: int
    tones: int
    tx: int
    rx: int
    extra_streams: int
    antenna_order: int
    size: int  # bytes

    @property
    def is_he(self) -> bool:
        return _FIRST_HE_FORMAT <= self.frame_format <= _LAST_HE_FORMAT


class _FrameSegment(NamedTuple):
    version: int
    start: int  # of the body
    end: int


class FrameStructure:
    """The offsets of one frame's segments. Raises UnusableRecordError, or struct.error if it ends too soon."""

    def __init__(self, frame: bytes) -> None:
        self.telling_bytes = list(range(_U32.size, _FRAME.size))  # frames that agree in these are alike
        segments, self.mpdu_start = self._find_segments(frame)
        if b"CSI" not in segments or b"RxSBasic" not in segments:
            raise UnusableRecordError("no CSI in the record")
        csi, self._basic = segments[b"CSI"], segments[b"RxSBasic"]
        self._card_header = segments.get(b"MVMExtra")
        if csi.version not in _CSI_HEADERS or self._basic.version not in _LEVELS_FROM_END:
            raise UnusableRecordError("unknown version of a segment")
        header = _CSI_HEADERS[csi.version]
        self.matrix = matrix = MatrixHeader(*header.unpack_from(frame, csi.start))
        self.matrix_start = start = csi.start + header.size
        if start + matrix.size > csi.end or self._basic.end - self._basic.start < _CLOCKS.itemsize:
            raise UnusableRecordError("damaged")
        self.preamble = b""  # what a software radio puts before its values
        if matrix.device not in _CARDS:
            self.preamble = _preamble(frame[start : start + matrix.size], matrix.tones)
        self.telling_bytes += range(csi.start, start + len(self.preamble))

    def _find_segments(self, frame: bytes) -> tuple[dict[bytes, _FrameSegment], int]:
        """The segments by name, and where the first 802.11 frame starts."""
        version, count = _FRAME.unpack_from(frame)
        at = _FRAME.size + (_U16.size if version > 1 else 0)
        segments = {}
        for _ in range(count):
            length, name_bytes = _SEGMENT.unpack_from(frame, at)
            name_end = at + _SEGMENT.size + name_bytes
            body, end = name_end + _U16.size, at + _U32.size + length
            if not body <= end <= len(frame):
                raise UnusableRecordError("damaged")
            name = frame[at + _SEGMENT.size : name_end].rstrip(b"\0")
            segments[name] = _FrameSegment(_U16.unpack_from(frame, name_end)[0], body, end)
            self.telling_bytes += range(at, body)
            at = end
        self.segments_end = at
        return segments, at + (_U32.size if version > 1 else 0)

    def times_us(self, frames: Records) -> NDArray[np.uint64]:
        """[frame]; 0 where there is none."""
        clocks = frames.after(self._basic.start).headers(_CLOCKS)
        times_us = clocks["device"] if self.matrix.device in _CARDS else clocks["device"] // 1000
        if self._card_header:  # the AX200 stamps only some kinds of frame
            counters = frames.after(self._card_header.start + _U16.size + ax200.CLOCK_OFFSET)
            times_us = np.where(times_us, times_us, counters.headers(np.dtype("<u4")))
        if self._basic.version >= 4:
            times_us = np.where(clocks["unix_ns"], clocks["unix_ns"] // 1000, times_us)
        return times_us

    def rssi_dbm(self, frames: Records) -> NDArray[np.float64]:
        """[frame]. The 5300's positive level is relative to a gain that the segment does not hold."""
        levels = frames.after(self._basic.end - _LEVELS_FROM_END[self._basic.version])
        noise_dbm, level = levels.leading(2).view(np.int8).T.astype(float)
        if self.matrix.device == ATHEROS_9300:
            level += noise_dbm * (level > 0)
        return np.where((level > -128) & (level < 0), level, np.nan)


def _preamble(data: bytes, tones: int) -> bytes:
    """The bins, then the array's tag, sizes and type, which is how a software radio's data starts."""
    tag, axes = struct.unpack_from("4sB", data[2 * tones :].ljust(5))
    if tag not in _ARRAY_SIZE_BYTES:
        raise UnusableRecordError("unknown device")
    return data[: 2 * tones + 5 + axes * _ARRAY_SIZE_BYTES[tag] + 4]


def by_structure(frames: Records, skipped: Counter[str]) -> Iterator[tuple[FrameStructure, NDArray[np.intp]]]:
    """Each structure, with the rows of the frames that have it."""
    buffer = np.frombuffer(frames.data, np.uint8)
    waiting = np.ones(len(frames), bool)
    for first in range(len(frames)):
        if not waiting[first]:
            continue
        try:
            structure = FrameStructure(frames[first : first + 1].to_list()[0])
        except (UnusableRecordError, struct.error) as error:
            skipped[str(error) if isinstance(error, UnusableRecordError) else "damaged"] += 1
            waiting[first] = False
            continue
        rows = np.flatnonzero(waiting & (frames.sizes >= structure.segments_end))
        telling = buffer.take(frames.starts[rows, None] + np.array(structure.telling_bytes))
        rows = rows[(telling == telling[0]).all(axis=1)]
        waiting[rows] = False
        yield structure, rows
