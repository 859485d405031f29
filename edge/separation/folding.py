"""Folding: a mixture is symmetric under quarter turns, so samples turned into one quadrant need fewer points.

The weights left out are negligible unless a subcarrier is nearly all noise.
Folding saves about a quarter of the time of an aligned block that follows another.
"""

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.separation.mixture import Mixture

_QUARTER = np.pi / 2
_NEAR = 5 / 16  # of the points: the quarter inside the sector, and the nearest outside


def fold(mixture: Mixture, table: Floats, channels: Complexes) -> Indices:
    """Turn the samples of a `features` table in place, and return the points [row, n] that they lie near.

    The table still gives the same channels and likelihood, but no longer says which symbols were sent.
    """
    centres = channels @ mixture.symbols.T
    rows = np.arange(len(centres))
    # The sector's edges go through the widest gap between the points.
    angles = np.sort(np.angle(centres[:, : centres.shape[1] // 4]) % _QUARTER, axis=1)
    gaps = np.concatenate([angles[:, 1:], angles[:, :1] + _QUARTER], axis=1) - angles
    widest = gaps.argmax(axis=1)
    edge = np.exp(1j * (angles[rows, widest] + gaps[rows, widest] / 2))
    local = centres * edge.conj()[:, None]
    outside = np.minimum(local.real, 0) ** 2 + np.minimum(local.imag, 0) ** 2
    points = outside.argsort(axis=1)[:, : round(_NEAR * centres.shape[1])]
    rotation = np.array([[edge.real, edge.imag], [-edge.imag, edge.real]], np.float32).transpose(2, 0, 1)
    rotation = np.ascontiguousarray(rotation)
    turned = np.empty((2, len(table), table.shape[2]), np.float32)
    np.matmul(rotation, table[:, :2], out=turned.swapaxes(0, 1))
    odd = turned[0] * turned[1] < 0  # an odd number of quarter turns swaps the axes
    np.abs(turned, out=turned)
    swap = turned[1] - turned[0]
    swap *= odd
    turned[0] += swap
    turned[1] -= swap
    np.matmul(rotation.swapaxes(1, 2), turned.swapaxes(0, 1), out=table[:, :2])
    return points
