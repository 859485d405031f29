"""Which of an ESP32 line's values belong to which subcarrier.

A line can hold several training fields. A 20 MHz frame gives the 52 subcarriers that every kind of frame has,
so that a sender's beacons and its data share one layout. A 40 MHz frame gives its 114 if they were printed.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices import tones
from firmware_bridge.devices.decoder import DecodedCsi, rows_by_kind
from firmware_bridge.devices.esp32_lines import RadioSetting
from firmware_bridge.devices.tones import Phy
from firmware_bridge.packets import Layout

SCALED_BYTES = "12-bit values spoilt by the gain correction; build with CSI_FORCE_LLTF 1"
_FIRST_WORD_BYTES, _FIRST_WORD_TONES = 4, 2
_SECONDARY_CHANNEL_SHIFT_HZ = {1: 10e6, 2: -10e6}
# The C5's 12-bit legacy field has every second bin. It comes as 52 numbers, or as their bytes and two more.
_12_BIT_BINS = (*range(-26, 0, 2), *range(2, 27, 2))
_12_BIT_NUMBERS, _12_BIT_BYTES = 52, 106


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
# The C5 and C6 print neither the width nor STBC, so two narrow fields have the count of one wide field.
# The narrow one is listed first, to win a tie: two narrow fields can have zeros at all the wide one's nulls.
_C5_C6_FIELDS: dict[int, tuple[_Field, ...]] = {
    106: (_Field(0, 53),),
    128: (_Field(0, 64),),
    256: (_Field(0, 64), _Field(0, 128, Phy.HT, 40)),
    490: (_Field(0, 245, Phy.HE),),
    512: (_Field(0, 128, Phy.HT, 40), _Field(0, 256, Phy.HE)),
    **dict.fromkeys((114, 228), (_Field(0, 57),)),
    **dict.fromkeys((234, 468), (_Field(0, 117, Phy.HT, 40),)),
}


def is_known_count(count: int, setting: RadioSetting) -> bool:
    if setting.is_classic:
        return count in _classic_fields(setting)
    return count in _C5_C6_FIELDS or count == _12_BIT_NUMBERS


def read_lines(
    values: NDArray[np.int32], lines: NDArray[np.intp], setting: RadioSetting
) -> Iterator[DecodedCsi]:
    """values: [line, value], of a known count. Lines that no part lists hold `SCALED_BYTES`."""
    count = values.shape[1]
    if count == _12_BIT_NUMBERS:
        yield _12_bit_channels(values, lines, setting)
        return
    if count == _12_BIT_BYTES:
        is_12_bit, is_scaled = _12_bit_lines(values, setting)
        if (intact := is_12_bit & ~is_scaled).any():
            yield _12_bit_channels(_join_bytes(values[intact]), lines[intact], setting)
        values, lines = values[~is_12_bit], lines[~is_12_bit]
    printed = _to_complex(values)
    if setting.is_classic:
        field = _classic_fields(setting)[count]
        ascending = field.width_mhz == 20 and setting.secondary_channel != 0
        yield _field_channels(printed, lines, field, setting, ascending=ascending)
        return
    # The C5 does not print the order that is documented for it, so see which reading puts the nulls right.
    readings = [(field, ascending) for field in _C5_C6_FIELDS[count] for ascending in (True, False)]
    levels = [_null_level(printed, field, setting, ascending=ascending) for field, ascending in readings]
    best = np.argmin(levels, axis=0)
    for rows in rows_by_kind(best):
        field, ascending = readings[best[rows[0]]]
        yield _field_channels(printed[rows], lines[rows], field, setting, ascending=ascending)


def _classic_fields(setting: RadioSetting) -> dict[int, _Field]:
    return _CLASSIC_WIDE_FIELDS if setting.is_wide else _CLASSIC_FIELDS


def _to_complex(values: NDArray[np.int32]) -> NDArray[np.complex64]:
    """[line, value] to [line, tone]. The imaginary part comes first."""
    printed = np.empty((len(values), values.shape[1] // 2), np.complex64)
    printed.imag, printed.real = values[:, 0::2], values[:, 1::2]
    return printed


def _12_bit_lines(
    values: NDArray[np.int32], setting: RadioSetting
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """[line]: which hold the bytes of 12-bit numbers, and whether those bytes were multiplied by a gain.

    53 tones of 8 bits have the same count. But they have a null at bin 0, where 12-bit numbers have their two
    spare bytes at the end, and have a high byte of 0 to 15 in every second place.
    """
    numbers = values[:, _FIRST_WORD_BYTES * setting.first_word_invalid : -2]
    low, high = numbers[:, 0::2], numbers[:, 1::2]
    is_zero = _to_complex(values) == 0
    has_null, ends_with_zeros = is_zero[:, 0] | is_zero[:, is_zero.shape[1] // 2], is_zero[:, -1]
    are_bytes = ((low >= -128) & (low < 256) & (high >= 0) & (high < 16)).all(axis=1)
    is_12_bit = are_bytes & (ends_with_zeros | ~has_null)
    is_12_bit |= (high >= 0).all(axis=1) & ends_with_zeros & ~has_null
    # Real numbers stay within about 512 of zero, where the high byte is 14, 15, 0 or 1. A gain shrinks the 15.
    shrunk = ((high >= 4) & (high < 14)).any(axis=1) & (high != 15).all(axis=1)
    return is_12_bit, ~are_bytes | shrunk


def _join_bytes(values: NDArray[np.int32]) -> NDArray[np.int32]:
    """[line, byte] to [line, number]: little-endian, with the sign in bit 11."""
    unsigned = values[:, 0:-2:2] & 0xFF | (values[:, 1:-2:2] & 0x0F) << 8
    return (unsigned ^ 0x800) - 0x800


def _12_bit_channels(
    numbers: NDArray[np.int32], lines: NDArray[np.intp], setting: RadioSetting
) -> DecodedCsi:
    first = int(setting.first_word_invalid)  # one tone fills the whole first word
    csi = np.ascontiguousarray(_to_complex(numbers)[:, None, None, first:])
    return DecodedCsi(lines, Layout(1, 1, _12_BIT_BINS[first:]), csi, tones.channel_hz(setting.channel))


@cache
def _null_bins(field: _Field) -> NDArray[np.int64]:
    every_bin = np.arange(field.size, dtype=np.int64) - field.size // 2
    widest = tones.subcarriers(Phy.HT if field.phy is Phy.LEGACY else field.phy, field.width_mhz)
    return every_bin[~np.isin(every_bin, widest)]


def _null_level(
    printed: NDArray[np.complex64], field: _Field, setting: RadioSetting, *, ascending: bool
) -> NDArray[np.float32]:
    """[line]: the mean amplitude where this reading expects nulls."""
    positions = field.positions(_null_bins(field), ascending=ascending)
    positions = positions[positions >= _FIRST_WORD_TONES * setting.first_word_invalid]
    return np.abs(printed[:, positions]).sum(axis=1) / max(len(positions), 1)


def _carrier_hz(field: _Field, setting: RadioSetting) -> float | None:
    primary_hz = tones.channel_hz(setting.channel)
    if field.width_mhz == 20 or primary_hz is None:
        return primary_hz
    shift_hz = _SECONDARY_CHANNEL_SHIFT_HZ.get(setting.secondary_channel)
    return primary_hz + shift_hz if shift_hz else None


def _field_channels(
    printed: NDArray[np.complex64],
    lines: NDArray[np.intp],
    field: _Field,
    setting: RadioSetting,
    *,
    ascending: bool,
) -> DecodedCsi:
    """printed: [line, tone]. The field runs from its lowest bin up if `ascending`, else in the FFT's order."""
    bins = np.array(tones.subcarriers(field.phy, field.width_mhz))
    positions = field.positions(bins, ascending=ascending)
    if setting.first_word_invalid:
        # esp-radar reorders the field, so go by where the chip had each bin.
        on_chip = field._replace(size=64) if field.size == len(bins) else field
        valid = on_chip.positions(bins, ascending=ascending) >= _FIRST_WORD_TONES
        bins, positions = bins[valid], positions[valid]
    layout = Layout(1, 1, tuple(bins.tolist()), field.phy.spacing_hz)
    csi = printed.take(positions, axis=1)
    if field.width_mhz > 20:
        csi *= tones.derotation(layout.subcarriers, field.width_mhz)
    return DecodedCsi(lines, layout, csi[:, None, None], _carrier_hz(field, setting))
