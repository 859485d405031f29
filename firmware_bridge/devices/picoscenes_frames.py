"""The fields of one PicoScenes frame: a header, named and versioned segments, then the 802.11 frame."""

import math
import struct
from typing import NamedTuple

from firmware_bridge.devices import ax200

INTEL_5300, ATHEROS_9300, AX200, AX210 = 0x5300, 0x9300, 0x2000, 0x2100
_CARDS = (INTEL_5300, ATHEROS_9300, AX200, AX210)  # any other device is a software radio
_FRAME = struct.Struct("<8xHB")  # version, segments
_SEGMENT = struct.Struct("<IB")  # length, length of the name
_I16, _U16, _U32, _TWO_CLOCKS, _LEVELS = map(struct.Struct, ("<h", "<H", "<I", "<2xQQ", "bb"))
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


class Matrix(NamedTuple):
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


class Frame(NamedTuple):
    matrix: Matrix
    matrix_start: int
    mpdu_start: int
    time_us: int  # 0 where there is none
    rssi_dbm: float


class UnusableFrameError(Exception):
    """The message is the reason, in a few words."""


class _Segment(NamedTuple):
    version: int
    start: int  # of the body
    end: int


def parse_frame(data: bytes, start: int, end: int) -> Frame:
    try:
        segments, mpdu_start = _find_segments(data, start, end)
        if b"CSI" not in segments or b"RxSBasic" not in segments:
            raise UnusableFrameError("no CSI in the record")
        csi, basic = segments[b"CSI"], segments[b"RxSBasic"]
        if csi.version not in _CSI_HEADERS or basic.version not in _LEVELS_FROM_END:
            raise UnusableFrameError("unknown version of a segment")
        header = _CSI_HEADERS[csi.version]
        matrix = Matrix(*header.unpack_from(data, csi.start))
        matrix_start = csi.start + header.size
        if matrix_start + matrix.size > csi.end:
            raise UnusableFrameError("damaged")
        offset_bins = _I16.unpack_from(data, matrix_start - _U32.size - _I16.size)[0]
        if offset_bins and csi.version > 1 and matrix.device in _CARDS:  # a narrow frame in a wide channel
            matrix = matrix._replace(carrier_hz=matrix.carrier_hz + offset_bins * matrix.spacing_hz)
        time_us = _time_us(data, basic, segments.get(b"MVMExtra"), matrix.device)
        return Frame(matrix, matrix_start, mpdu_start, time_us, _rssi_dbm(data, basic, matrix.device))
    except struct.error as error:
        raise UnusableFrameError("damaged") from error


def _find_segments(data: bytes, start: int, end: int) -> tuple[dict[bytes, _Segment], int]:
    """The segments by name, and where the first 802.11 frame starts."""
    version, count = _FRAME.unpack_from(data, start)
    at = start + _FRAME.size + (_U16.size if version > 1 else 0)
    segments = {}
    for _ in range(count):
        length, name_bytes = _SEGMENT.unpack_from(data, at)
        name_end = at + _SEGMENT.size + name_bytes
        name = data[at + _SEGMENT.size : name_end].rstrip(b"\0")
        at += _U32.size + length
        if not name_end + _U16.size <= at <= end:
            raise UnusableFrameError("damaged")
        segments[name] = _Segment(_U16.unpack_from(data, name_end)[0], name_end + _U16.size, at)
    return segments, min(end, at + (_U32.size if version > 1 else 0))


def _time_us(data: bytes, basic: _Segment, card_header: _Segment | None, device: int) -> int:
    device_time, unix_ns = _TWO_CLOCKS.unpack_from(data, basic.start)
    if basic.version >= 4 and unix_ns:
        return unix_ns // 1000
    if device not in _CARDS:
        return device_time // 1000
    if not device_time and card_header:  # the AX200 stamps only some kinds of frame
        return _U32.unpack_from(data, card_header.start + _U16.size + ax200.CLOCK_OFFSET)[0]
    return device_time


def _rssi_dbm(data: bytes, basic: _Segment, device: int) -> float:
    noise_dbm, level = _LEVELS.unpack_from(data, basic.end - _LEVELS_FROM_END[basic.version])
    if -128 < level < 0:
        return level
    # The 5300's positive level is relative to a gain that the segment does not hold.
    return noise_dbm + level if device == ATHEROS_9300 and level > 0 and noise_dbm < 0 else math.nan
