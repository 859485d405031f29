"""Intel's AX200 and AX210 under IAX, which logs the same header and matrix as FeitCSI, each after its length.

A record is: total length, header length, the card's header, matrix length, matrix. The lengths are big-endian
32-bit numbers, and the total does not count itself.
"""

import re
import struct

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices import feitcsi
from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from firmware_bridge.devices.framing import Framing, Records, header_type

_LENGTH = struct.Struct(">I")
_HEADER_START = 2 * _LENGTH.size
_HEADER_END = _HEADER_START + feitcsi.HEADER.itemsize
_MATRIX_START = _HEADER_END + _LENGTH.size
_LENGTHS = header_type(_MATRIX_START, header=(_LENGTH.size, ">u4"), matrix=(_HEADER_END, ">u4"))
_SIGNATURE = re.compile(
    rb"\0\0.." + re.escape(_LENGTH.pack(feitcsi.HEADER.itemsize)) + feitcsi.SIGNATURE.pattern, re.DOTALL
)


def _is_sound(records: Records) -> NDArray[np.bool_]:
    lengths, from_header = records.headers(_LENGTHS), records.after(_HEADER_START)
    sound = feitcsi.has_sound_header(from_header) & (lengths["header"] == feitcsi.HEADER.itemsize)
    sound &= lengths["matrix"] == from_header.headers(feitcsi.HEADER)["matrix_bytes"]
    sound &= lengths["matrix"] == records.sizes - _MATRIX_START
    return sound


class IaxDecoder(FeitCsiDecoder):
    format = "iax"
    _framing = Framing(
        _LENGTH, _LENGTH.size, feitcsi.MAX_RECORD_BYTES + 3 * _LENGTH.size, _SIGNATURE, _is_sound
    )
    _header_start, _matrix_start = _HEADER_START, _MATRIX_START

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_SIGNATURE.search(head))
