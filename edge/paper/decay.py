"""A channel's echoes on a log scale, deep enough to show the weak and late ones."""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.ofdm import phasors

_SEARCHED_TAPS, _KEPT_TAPS = 40, 24  # either side
_FLOOR = np.float32(3e-4)  # of the whole power; above what separation leaves as noise
_KAISER_BETA = 5  # puts a path's side lobes below that floor
_WIDEST_BRIDGE = 4  # bins from one tone to the next


class Decay:
    """Bels above a floor, at `taps` delays around the echoes' middle. bins: [tone], usually one apart."""

    def __init__(self, bins: Floats) -> None:
        period = round(bins[-1] - bins[0]) + 1  # in taps
        searched, kept = (min(reach, (period - 1) // 2) for reach in (_SEARCHED_TAPS, _KEPT_TAPS))
        turns = 2 * np.pi * np.arange(-searched, searched + 1) / period
        self._to_searched, self._around = _tapered_transform(bins, turns), phasors(turns)
        self._to_kept = self._to_searched[:, searched - kept : searched + kept + 1].copy()
        self._bins, self.taps = bins, 2 * kept + 1

    def __call__(self, centred: Complexes) -> Floats:
        """Channels [packet, tone] of unit power and no mean delay, to [packet, tap]."""
        # The mean delay jumps whenever a strong path fades; the middle on a log scale hardly moves.
        middle = np.angle(_bels(centred @ self._to_searched) @ self._around)
        return _bels(centred * phasors(np.outer(middle, self._bins)) @ self._to_kept)


def _bels(taps: Complexes) -> Floats:
    return np.log10(1 + np.square(np.abs(taps)) / _FLOOR)


def _tapered_transform(bins: Floats, turns: Floats) -> Complexes:
    """[tone, tap] for taps that turn by so many radians a bin.

    A hole in the band would leak into every tap, so a narrow one is bridged and a wide one is tapered towards.
    """
    runs = np.split(bins, 1 + np.flatnonzero(np.diff(bins) > _WIDEST_BRIDGE))
    grids = [np.arange(run[0], run[-1] + 0.5) for run in runs]
    grid = np.concatenate(grids)
    taper = np.concatenate([np.kaiser(len(each), _KAISER_BETA) for each in grids])
    on_grid = phasors(np.outer(grid, turns)) * (taper / np.sqrt(len(grid) * taper @ taper))[:, None]
    tone = np.interp(grid, bins, np.arange(len(bins)))
    below, above = np.floor(tone).astype(int), np.ceil(tone).astype(int)
    transform = np.zeros((len(bins), len(turns)), np.complex64)
    np.add.at(transform, below, (1 - tone + below)[:, None] * on_grid)
    np.add.at(transform, above, (tone - below)[:, None] * on_grid)
    return transform
