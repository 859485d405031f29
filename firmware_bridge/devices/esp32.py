"""Espressif's chips, which print one line of text for each frame.

A line can hold several training fields. A 20 MHz frame gives the 52 subcarriers that every kind of frame has,
so that a sender's beacons and its data share one layout. A 40 MHz frame gives its 114 if they were printed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import tones
from firmware_bridge.devices.decoder import Channels, Decoder, rows_by_kind, to_batch
from firmware_bridge.devices.esp32_lines import (
    MARKER,
    TORN,
    Line,
    Setting,
    UnusableLineError,
    parse_line,
    parse_values,
)
from firmware_bridge.devices.tones import Phy
from firmware_bridge.packets import Batch, Layout

MAX_LINE_BYTES = 8192
_MEANINGLESS = b"\"'\0"  # quotes, and the zero bytes of a serial break or of UTF-16
_TELLTALE = re.compile(rb"CSI_DATA[,;|\t\r\n\x1b]|local_timestamp[,;|\t]")  # in a line, or in the header
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*[mK]")
_FIRST_WORD_TONES = 2
_SECONDARY_CHANNEL_SHIFT_HZ = {1: 10e6, 2: -10e6}


class _Field(NamedTuple):
    """A training field among a line's tones."""

    start: int
    size: int
    phy: Phy = Phy.LEGACY
    width_mhz: int = 20

    def positions(self, bins: NDArray[np.int64], *, ascending: bool) -> NDArray[np.int64]:
        if self.size == len(bins):  # printed without its nulls
            return self.start + np.arange(self.size)
        return self.start + (bins + self.size // 2 if ascending else bins % self.size)


# By the number of values in the line. With STBC a field is repeated, for the second stream.
_CLASSIC_FIELDS = {104: _Field(0, 52)} | dict.fromkeys((128, 256, 376, 380, 384), _Field(0, 64))
_CLASSIC_WIDE_FIELDS = _CLASSIC_FIELDS | {
    256: _Field(0, 128, Phy.HT, 40),  # with the legacy field switched off
    384: _Field(64, 128, Phy.HT, 40),
    612: _Field(64, 121, Phy.HT, 40),
}
_C5_C6_FIELDS = {
    106: _Field(0, 53),
    128: _Field(0, 64),
    256: _Field(0, 128, Phy.HT, 40),
    490: _Field(0, 245, Phy.HE),
    512: _Field(0, 256, Phy.HE),
    **dict.fromkeys((114, 228), _Field(0, 57)),
    **dict.fromkeys((234, 468), _Field(0, 117, Phy.HT, 40)),
}


class Esp32Decoder(Decoder):
    format = "esp32"

    def __init__(self) -> None:
        super().__init__()
        self._pending = b""
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_TELLTALE.search(head.translate(None, _MEANINGLESS)))

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        lines = self._whole_lines(data, final)
        if not lines:
            return []
        values, bounds, clean = parse_values([line.values for line in lines])
        kinds: dict[tuple[Setting, _Field], list[int]] = defaultdict(list)
        for row, (line, count) in enumerate(zip(lines, np.diff(bounds).tolist(), strict=True)):
            if not clean[row] or count not in line.value_counts:
                self.skipped[TORN] += 1
            elif field := _fields(line.setting).get(count):
                kinds[line.setting, field].append(row)
            else:
                self.skipped["unknown number of values"] += 1
        kept = sorted(row for rows in kinds.values() for row in rows)
        self.records += len(kept)
        time_s = np.empty(len(lines))
        time_s[kept] = self._clock.seconds(np.array([lines[row].time_us for row in kept]))
        senders = np.array([line.sender for line in lines])
        rssi_dbm = np.array([line.rssi_dbm for line in lines])
        parts: list[Channels] = []
        for (setting, field), listed in kinds.items():
            rows = np.array(listed)
            pairs = values[bounds[rows, None] + (np.arange(2 * (field.start + field.size)) ^ 1)]
            printed = pairs.astype(np.float32).view(np.complex64)  # the imaginary part came first
            parts.extend(_read_field(printed, rows, field, setting))
        return to_batch(parts, time_s, senders, rssi_dbm)

    def _whole_lines(self, data: bytes, final: bool) -> list[Line]:
        """Boot text and log lines are passed over uncounted: they never were records."""
        text = self._pending + data.translate(None, _MEANINGLESS).replace(b"\r", b"\n")
        end = (
            len(text) if final else max(text.rfind(b"\n") + 1, text.rfind(MARKER), len(text) - MAX_LINE_BYTES)
        )
        self._pending = text[end:]
        lines = []
        # Splitting at the marker also saves a line whose predecessor lost its end.
        for piece in COLOUR_CODE.sub(b"", text[:end]).split(MARKER)[1:]:
            rest = piece[:MAX_LINE_BYTES].partition(b"\n")[0]
            if not re.search(rb"\d", rest):  # ESP32-CSI-Tool's header line has the marker too
                continue
            try:
                lines.append(parse_line(rest))
            except UnusableLineError as reason:
                self.skipped[str(reason)] += 1
        return lines


def _fields(setting: Setting) -> dict[int, _Field]:
    if not setting.is_classic:
        return _C5_C6_FIELDS
    return _CLASSIC_WIDE_FIELDS if setting.is_wide else _CLASSIC_FIELDS


def _carrier_hz(field: _Field, setting: Setting) -> float | None:
    primary_hz = tones.channel_hz(setting.channel)
    if field.width_mhz == 20 or primary_hz is None:
        return primary_hz
    shift_hz = _SECONDARY_CHANNEL_SHIFT_HZ.get(setting.secondary_channel)
    return primary_hz + shift_hz if shift_hz else None


def _are_ascending(printed: NDArray[np.complex64], field: _Field, setting: Setting) -> NDArray[np.bool_]:
    """[line]: whether the field runs from its lowest bin up, and not in the FFT's order."""
    if setting.is_classic:
        return np.full(len(printed), field.width_mhz == 20 and setting.secondary_channel != 0)
    # The C5 does not print the order that is documented for it, so see which order puts the nulls right.
    every_bin = np.arange(field.size) - field.size // 2
    widest = tones.subcarriers(Phy.HT if field.phy is Phy.LEGACY else field.phy, field.width_mhz)
    nulls = every_bin[~np.isin(every_bin, widest)]

    def null_level(ascending: bool) -> NDArray[np.float32]:
        positions = field.positions(nulls, ascending=ascending)
        positions = positions[positions >= _FIRST_WORD_TONES * setting.first_word_invalid]
        return np.abs(printed[:, positions]).sum(axis=1) / max(len(positions), 1)

    return null_level(True) <= null_level(False)


def _read_field(
    printed: NDArray[np.complex64], lines: NDArray[np.intp], field: _Field, setting: Setting
) -> Iterator[Channels]:
    """printed: [line, tone], in the order of printing."""
    ascending = _are_ascending(printed, field, setting)
    for rows in rows_by_kind(ascending):
        bins = np.array(tones.subcarriers(field.phy, field.width_mhz))
        positions = field.positions(bins, ascending=ascending[rows[0]])
        if setting.first_word_invalid:
            # esp-radar reorders the field, so go by where the chip had each bin.
            on_chip = field._replace(size=64) if field.size == len(bins) else field
            valid = on_chip.positions(bins, ascending=ascending[rows[0]]) >= _FIRST_WORD_TONES
            bins, positions = bins[valid], positions[valid]
        layout = Layout(1, 1, tuple(bins.tolist()), field.phy.spacing_hz)
        csi = printed[rows].take(positions, axis=1)
        if field.width_mhz > 20:
            csi *= tones.derotation(layout.subcarriers, field.width_mhz)
        yield Channels(lines[rows], layout, csi[:, None, None], _carrier_hz(field, setting))
