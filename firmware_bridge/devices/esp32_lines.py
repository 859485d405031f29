"""The `CSI_DATA` lines that esp-csi, esp-radar and ESP32-CSI-Tool print, as numbers."""

import binascii
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices.decoder import UnusableRecordError
from firmware_bridge.devices.esp32_columns import Columns, possible_readings

MARKER = b"CSI_DATA"
TORN = "torn line"
_WHOLE_DECIMAL = re.compile(rb" *(-?\d{1,10})[.,]00? *")
_MAC_ADDRESS = re.compile(rb"[0-9a-f]{2}(?::[0-9a-f]{2}){5}")
_SEPARATORS_TO_SPACES = bytes.maketrans(b",;|\t", b"    ")
_MAX_DIGITS = 5
_LEGACY_FIELD_VALUES = 128
_FEWEST_VALUES = 52
_BASE64_ARRAY = re.compile(rb" *[A-Za-z0-9+/=]{64,} *")
_UNKNOWN_COLUMNS = "columns are missing, added or out of order"


class RadioSetting(NamedTuple):
    """The radio's settings, which together with the number of values decide what a line's values mean."""

    is_classic: bool  # older than the C5 and C6
    is_wide: bool
    channel: int
    secondary_channel: int  # 0 none, 1 above, 2 below
    first_word_invalid: bool


class CsiLine(NamedTuple):
    sender: str
    rssi_dbm: int
    time_us: int
    setting: RadioSetting
    value_counts: tuple[int, ...]  # how many values a whole line may have
    values: bytes  # decimal, as text


def parse_line(text: bytes, header: Columns | None) -> CsiLine:
    """Read what follows the marker. `header` is what the log's header line says, if it has one."""
    head, bracket, array = text.partition(b"[")
    fields = head.split(text[:1])
    if not bracket and not _BASE64_ARRAY.fullmatch(fields[-1]):
        return _parse_without_brackets(fields, header)
    values, closed, _ = (array if bracket else _from_base64(fields[-1])).partition(b"]")
    if not closed:
        raise UnusableRecordError(TORN)
    fields[-1] = b""  # the array's place
    for columns, kept in possible_readings(fields, header):
        if len(kept) == columns.array + 1 and (line := _read_columns(columns, kept, values)):
            return line
    raise UnusableRecordError(_UNKNOWN_COLUMNS)


def _parse_without_brackets(fields: list[bytes], header: Columns | None) -> CsiLine:
    """Nothing marks where the array starts, so take the reading whose length column counts its values."""
    for columns, kept in possible_readings(fields, header):
        values = b" ".join(kept[columns.array : len(kept) - columns.after_array])
        with suppress(UnusableRecordError):
            line = _read_columns(columns, kept, values) if values else None
            if line and len(values.replace(b",", b" ").split()) in line.value_counts:
                return line
    if len(b" ".join(fields).replace(b",", b" ").split()) < _FEWEST_VALUES:
        raise UnusableRecordError(TORN)
    raise UnusableRecordError("no brackets around the values, and values are lost or columns added")


def _read_columns(columns: Columns, fields: list[bytes], values: bytes) -> CsiLine | None:
    """None if the sender or the length is not where `columns` expects it."""
    sender = fields[columns.sender].strip().lower()
    try:
        length = _integer(fields[columns.length])
    except UnusableRecordError:
        return None
    if length < _FEWEST_VALUES or not _MAC_ADDRESS.fullmatch(sender):
        return None
    rssi_dbm, time_us = _integer(fields[columns.rssi]), _integer(fields[columns.time])
    if not (-128 <= rssi_dbm < 128 and -(2**31) <= time_us < 2**32):
        raise UnusableRecordError(TORN)
    setting = RadioSetting(
        columns.bandwidth is not None,
        columns.bandwidth is not None and _integer(fields[columns.bandwidth]) == 1,
        _integer(fields[columns.channel]),
        0 if columns.secondary_channel is None else _integer(fields[columns.secondary_channel]),
        columns.first_word is None or _integer(fields[columns.first_word]) == 1,
    )
    # ESP32-CSI-Tool can be built to print the legacy field alone, but still gives the length of all fields.
    counts = (length, _LEGACY_FIELD_VALUES) if columns.first_word is None else (length,)
    return CsiLine(sender.decode(), rssi_dbm, time_us, setting, counts, values)


def _from_base64(field: bytes) -> bytes:
    """The array as it would have been printed in decimal, with its closing bracket; empty if it is torn."""
    try:
        signed = np.frombuffer(binascii.a2b_base64(field.strip(), strict_mode=True), np.int8)
    except binascii.Error:
        return b""
    return " ".join(map(str, signed.tolist())).encode() + b"]" if len(signed) else b""


def _integer(field: bytes) -> int:
    """A spreadsheet or pandas may have given it a decimal point."""
    try:
        return int(field)
    except ValueError:
        if whole := _WHOLE_DECIMAL.fullmatch(field):
            return int(whole[1])
        raise UnusableRecordError("a column is not a plain whole number") from None


def parse_values(arrays: list[bytes]) -> tuple[NDArray[np.int32], NDArray[np.intp], NDArray[np.bool_]]:
    """All the arrays' integers end to end; [array + 1] bounds in them; and [array] which hold nothing else.

    numpy's text readers stop at the first torn array and are several times slower.
    """
    padding = b" " * (_MAX_DIGITS + 1)
    text = np.frombuffer(b" ".join([padding, *arrays, b""]).translate(_SEPARATORS_TO_SPACES), np.uint8)
    array_starts = np.cumsum([len(padding) + 1] + [len(array) + 1 for array in arrays])
    digits = text - np.uint8(ord("0"))
    is_digit, is_space, is_minus = digits < 10, text == ord(" "), text == ord("-")
    stray = ~(is_digit | is_space)
    stray[1:-1] &= ~(is_minus[1:-1] & is_space[:-2] & is_digit[2:])
    ends = np.flatnonzero(is_digit[:-1] & ~is_digit[1:])
    values = digits.take(ends).astype(np.int32)
    negative = np.zeros(len(ends), bool)
    longer = np.ones(len(ends), bool)
    for place in range(1, _MAX_DIGITS + 1):
        before = digits.take(ends - place)
        negative |= longer & (before == (ord("-") - ord("0")) % 256)
        longer &= before < 10
        if not longer.any():
            break
        values += (before * longer).astype(np.int32) * 10**place
    stray[ends[longer]] = True
    values *= 1 - 2 * negative.view(np.int8)
    clean = np.diff(np.searchsorted(np.flatnonzero(stray), array_starts)) == 0
    return values, np.searchsorted(ends, array_starts), clean
