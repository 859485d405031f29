"""The CSI matrix of Intel's AX200 and AX210, which FeitCSI and PicoScenes both store as the card gave it."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices import tones
from firmware_bridge.devices.framing import Records
from firmware_bridge.devices.tones import Phy
from firmware_bridge.packets import Layout

# By (is HE, number of tones). The stated width is no guide: a duplicated legacy frame claims 80 MHz.
SIGNALS = {
    (False, 52): (Phy.LEGACY, 20),
    (False, 56): (Phy.HT, 20),
    (False, 114): (Phy.HT, 40),
    (False, 242): (Phy.HT, 80),
    (False, 484): (Phy.HT, 160),
    (False, 498): (Phy.HT, 160),  # with filler between the halves
    (True, 242): (Phy.HE, 20),
    (True, 484): (Phy.HE, 40),
    (True, 996): (Phy.HE, 80),
    (True, 1992): (Phy.HE, 160),
    (True, 2020): (Phy.HE, 160),  # with filler between the halves
}
CLOCK_OFFSET = 88  # of the microsecond counter in the card's own header
_NOTCH_HZ = 60e6  # at 160 MHz, many packets have a notch three bins wide this far from the centre


@cache
def _usable_tones(is_he: bool, tone_count: int) -> tuple[tuple[int, ...], NDArray[np.intp]]:
    """The usable subcarriers' bins, and their positions in the matrix. The card leaves junk at the pilots."""
    phy, width_mhz = SIGNALS[is_he, tone_count]
    bins = np.array(tones.subcarriers(phy, width_mhz))
    positions = np.arange(len(bins)) + (bins > 0) * (tone_count - len(bins))
    usable = ~np.isin(bins, tones.pilots(phy, width_mhz)) & (
        np.abs(np.abs(bins) - _NOTCH_HZ / phy.spacing_hz) > 1
    )
    return tuple(bins[usable].tolist()), positions[usable]


def read_matrices(
    records: Records, rx: int, tx: int, tone_count: int, *, is_he: bool
) -> tuple[Layout, NDArray[np.complex64]]:
    """CSI [packet, rx, tx, subcarrier], as `Packets` defines it, from the matrix that starts each record."""
    phy, width_mhz = SIGNALS[is_he, tone_count]
    bins, positions = _usable_tones(is_he, tone_count)
    words = records.leading(4 * rx * tx * tone_count).view("<u4").reshape(-1, rx, tx, tone_count)
    words = words.take(positions, axis=-1)
    # The imaginary part comes first: only then is the step at 40 MHz the +90 degrees that 802.11 prescribes.
    csi = (words << 16 | words >> 16).view("<i2").astype(np.float32).view(np.complex64)
    if phy is Phy.HT and width_mhz > 20:
        csi *= tones.derotation(bins, width_mhz)
    return Layout(rx, tx, bins, phy.spacing_hz), csi
