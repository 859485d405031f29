"""Which column of an ESP32's `CSI_DATA` line holds what.

The log's header line says so, but it is printed only once, at boot. Without it, a firmware is known by the
number of columns from the marker to the array, since loggers mostly add their own before or after those.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

HEADER_TELLTALE = b"local_timestamp"
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")


class Columns(NamedTuple):
    """Positions, with the marker at 0."""

    array: int
    sender: int
    rssi: int
    channel: int
    time: int
    length: int
    first_word: int | None  # ESP32-CSI-Tool does not say whether the first word is valid
    bandwidth: int | None = None  # the C5 and C6 give neither this nor the secondary channel
    secondary_channel: int | None = None
    after_array: int = 0  # how many columns follow the array


_FIRMWARES = (
    Columns(24, 2, 3, 16, 18, 22, 23, 7, 17),  # esp-csi
    Columns(14, 2, 3, 8, 9, 12, 13),  # esp-csi on the C5 and C6
    Columns(29, 5, 6, 19, 21, 27, 28, 10, 20),  # esp-radar
    Columns(27, 5, 6, 19, 21, 25, 26, 10, 20),  # esp-radar before it printed the gains
    Columns(25, 2, 3, 16, 18, 24, None, 7, 17),  # ESP32-CSI-Tool
)
_SYNONYMS = {
    b"csi_data": b"data",
    b"cwb": b"bandwidth",
    b"channel_primary": b"channel",
    b"channel_secondary": b"secondary_channel",
    b"first_word_invalid": b"first_word",
}
_REQUIRED_NAMES = (b"data", b"mac", b"rssi", b"channel", HEADER_TELLTALE, b"len")


def read_header(line: bytes) -> Columns | None:
    """None unless the line names every column that is needed to read the lines below it."""
    _, found, after_type = line.lower().partition(b"type")  # the name of the marker's column
    names = [name.strip() for name in re.split(rb"[,;|\t]", after_type)]
    at = {_SYNONYMS.get(name, name): position for position, name in enumerate(names)}
    if not found or any(name not in at for name in _REQUIRED_NAMES):
        return None
    bandwidth, secondary = at.get(b"bandwidth"), at.get(b"secondary_channel")
    is_c5_or_c6 = b"fft_gain" in at and bandwidth is None and secondary is None
    if not is_c5_or_c6 and (bandwidth is None or secondary is None):
        return None
    array, sender, rssi, channel, time, length = (at[name] for name in _REQUIRED_NAMES)
    first_word = at.get(b"first_word")
    if max(sender, rssi, channel, time, length, first_word or 0, bandwidth or 0, secondary or 0) > array:
        return None
    after_array = len(names) - 1 - array
    return Columns(array, sender, rssi, channel, time, length, first_word, bandwidth, secondary, after_array)


def possible_readings(fields: list[bytes], header: Columns | None) -> Iterator[tuple[Columns, list[bytes]]]:
    """Ways to read a line, the likeliest first, each with the fields that its positions refer to."""
    if header:
        yield header, fields
    for columns in _FIRMWARES:
        yield columns, fields
    # Every firmware prints only numbers after the sender, so a word there is a label that a logger put in.
    for columns in _FIRMWARES:
        up_to_sender, rest = fields[: columns.sender + 1], fields[columns.sender + 1 :]
        yield columns, up_to_sender + [field for field in rest if not _LETTER.search(field)]
