"""Where 802.11 puts its subcarriers and its channels."""

from enum import Enum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.packets import WIFI_SPACING_HZ


class Phy(Enum):
    """The generations that differ in their subcarriers. VHT has HT's, and adds wider channels."""

    LEGACY = "802.11a/g"
    HT = "802.11n/ac"
    HE = "802.11ax"

    @property
    def spacing_hz(self) -> float:
        return WIFI_SPACING_HZ / 4 if self is Phy.HE else WIFI_SPACING_HZ


# (lowest bin, highest bin, pilots), mirrored below the centre.
_UPPER_HALVES = {
    (Phy.LEGACY, 20): (1, 26, (7, 21)),
    (Phy.HT, 20): (1, 28, (7, 21)),
    (Phy.HT, 40): (2, 58, (11, 25, 53)),
    (Phy.HT, 80): (2, 122, (11, 39, 75, 103)),
    (Phy.HE, 20): (2, 122, (22, 48, 90, 116)),
    (Phy.HE, 40): (3, 244, (10, 36, 78, 104, 144, 170, 212, 238)),
    (Phy.HE, 80): (3, 500, (24, 92, 158, 226, 266, 334, 400, 468)),
}
# What a sender multiplies each 20 MHz block by, lowest first, to keep its peak power down. HE does not.
_BLOCK_ROTATIONS = {20: (1,), 40: (1, 1j), 80: (1, -1, -1, -1), 160: (1, -1, -1, -1) * 2}
BLOCK_BINS = 64


def _across_channel(phy: Phy, width_mhz: int, upper_half: tuple[int, ...]) -> tuple[int, ...]:
    bins = (*(-k for k in reversed(upper_half)), *upper_half)
    if width_mhz < 160:
        return bins
    half_centre = round(40e6 / phy.spacing_hz)
    return tuple(centre + k for centre in (-half_centre, half_centre) for k in bins)


@cache
def subcarriers(phy: Phy, width_mhz: int) -> tuple[int, ...]:
    """The signed bins that a frame fills, ascending. 160 MHz is two 80 MHz channels side by side."""
    lowest, highest, _ = _UPPER_HALVES[phy, min(width_mhz, 80)]
    return _across_channel(phy, width_mhz, tuple(range(lowest, highest + 1)))


def pilots(phy: Phy, width_mhz: int) -> tuple[int, ...]:
    return _across_channel(phy, width_mhz, _UPPER_HALVES[phy, min(width_mhz, 80)][2])


@cache
def derotation(bins: tuple[int, ...], width_mhz: int) -> NDArray[np.complex64]:
    """[subcarrier] factors that undo the block rotation of a frame that is older than HE."""
    rotations = np.array(_BLOCK_ROTATIONS[width_mhz], np.complex64)
    return rotations[(np.array(bins) + len(rotations) * BLOCK_BINS // 2) // BLOCK_BINS].conj()


def channel_hz(channel: int) -> float | None:
    """The centre of a numbered channel at 2.4 or 5 GHz."""
    if channel == 14:
        return 2484e6
    if 1 <= channel < 14:
        return 2407e6 + 5e6 * channel
    return 5000e6 + 5e6 * channel if 32 <= channel <= 181 else None
