"""The header that GNU Radio's ZeroMQ sinks put before the samples when they pass tags."""

import struct

_HEADER = struct.Struct("<HBQQ")  # magic, version, the first sample's number, the count of tags
_MAGIC = b"\xf0\x5f\x01"
_MAX_VALUES = 2**16
# Serialised PMT values are big-endian, and start with a byte that gives their type.
_SYMBOL, _UNIFORM_VECTOR = 0x02, 0x0A
_FIXED_BYTES = {0x00: 0, 0x01: 0, 0x03: 4, 0x04: 8, 0x05: 16, 0x06: 0, 0x0B: 8, 0x0D: 8}
_PAIRS, _SEQUENCES = (0x07, 0x09), (0x08, 0x0C)
_ELEMENT_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)  # integers, then real and complex floats


def has_header(message: bytes) -> bool:
    return message.startswith(_MAGIC)


def split_header(message: bytes) -> tuple[int, memoryview]:
    """The first sample's number, and the samples' bytes. Raises ValueError for a damaged header."""
    try:
        _, _, first_sample, tags = _HEADER.unpack_from(message)
        place, budget = _HEADER.size, _MAX_VALUES
        for _ in range(tags):
            place, waiting = place + 8, 3  # the tag's sample number; then its key, value and source
            while waiting and (budget := budget - 1) > 0:
                place, inner = _skip_value(message, place)
                waiting += inner - 1
            if waiting:
                raise ValueError("too many tags")
    except (struct.error, IndexError, KeyError) as error:
        raise ValueError("damaged tags") from error
    if place > len(message):
        raise ValueError("tags cut short")
    return first_sample, memoryview(message)[place:]


def _skip_value(message: bytes, place: int) -> tuple[int, int]:
    """Where the next value starts, and how many of those that follow belong inside this one."""
    kind, place = message[place], place + 1
    if kind in _PAIRS:
        return place, 2
    if kind in _SEQUENCES:
        return place + 4, struct.unpack_from(">I", message, place)[0]
    if kind == _SYMBOL:
        return place + 2 + struct.unpack_from(">H", message, place)[0], 0
    if kind == _UNIFORM_VECTOR:
        element, count, padding = struct.unpack_from(">BIB", message, place)
        return place + 6 + padding + count * _ELEMENT_BYTES[element & 0x7F], 0
    return place + _FIXED_BYTES[kind], 0
