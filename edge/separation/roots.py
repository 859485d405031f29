"""The paper's Algorithms 1 and 2: the fourth powers of two channels, from their mixed QPSK symbols.

The receiver sees r = H s1 + G s2 + noise on each subcarrier. Circular noise drops out of the means of r^4 and
r^8, which leaves two equations in H^4 and G^4.
"""

import numpy as np

from edge.arrays import Complexes

_QPSK_FOURTH, _QPSK_EIGHTH = -1.0, 1.0  # means of s^4 and s^8 at unit power
_CROSS_TERMS = 70  # 8 choose 4: the terms of r^8 that hold H^4 G^4


def moment_roots(received: Complexes) -> Complexes:
    """Algorithm 1. received [..., symbol, subcarrier] to H^4 and G^4 [..., 2, subcarrier], in any order."""
    fourth = np.square(np.square(received))
    total = fourth.mean(axis=-2) / _QPSK_FOURTH
    eighth = np.square(fourth).mean(axis=-2)
    product = (eighth - _QPSK_EIGHTH * total**2) / (_CROSS_TERMS * _QPSK_FOURTH**2 - 2 * _QPSK_EIGHTH)
    difference = np.sqrt(total**2 - 4 * product)
    return np.stack([total + difference, total - difference], axis=-2) / 2


def sort_roots(roots: Complexes) -> Complexes:
    """Algorithm 2. Order each subcarrier's roots [..., 2, subcarrier] to lie nearest the previous ones."""
    before, after = roots[..., :-1], roots[..., 1:]
    crosses = np.abs(after[..., ::-1, :] - before).sum(axis=-2) < np.abs(after - before).sum(axis=-2)
    # Whether two neighbours cross does not depend on earlier swaps, so the paper's loop is a running parity.
    swapped = np.zeros(roots[..., :1, :].shape, bool)
    swapped[..., 0, 1:] = np.logical_xor.accumulate(crosses, axis=-1)
    return np.where(swapped, roots[..., ::-1, :], roots)


def fourth_root(fourth_powers: Complexes) -> Complexes:
    """Channels [..., subcarrier] whose phase takes the shortest step from each subcarrier to the next."""
    return np.abs(fourth_powers) ** 0.25 * np.exp(0.25j * np.unwrap(np.angle(fourth_powers)))
