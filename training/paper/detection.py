"""From estimated channels to a symbol error rate."""

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.paper.mixing import QPSK
from edge.separation.labelling import nearest_labelling

_PAIRS = np.indices((4, 4)).reshape(2, -1)  # [sender, pair of symbols]


def distances(received: Complexes, channels: Complexes) -> Floats:
    """[pair of symbols, symbol, subcarrier], squared. received: [symbol, subcarrier]. channels: [2, subcarrier]."""
    points = (QPSK[_PAIRS].T @ channels).astype(np.complex64)[:, None]
    return np.square(received.real - points.real) + np.square(received.imag - points.imag)


def symbol_error_rate(received: Complexes, channels: Complexes, sent: Indices) -> float:
    """Of the likeliest pairs of symbols, over both senders. sent: [2, symbol, subcarrier]."""
    return float(np.mean(_PAIRS[:, distances(received, channels).argmin(axis=0)] != sent))


def labelled_like(estimate: Complexes, truth: Complexes) -> Complexes:
    """Both [2, subcarrier]. Takes from the truth what no blind method can know: the order and quarter turns."""
    order, turns = nearest_labelling(estimate.T, truth.T)
    return (estimate.T[:, order] * turns).T


def labelled_on_each_subcarrier(estimate: Complexes, truth: Complexes) -> Complexes:
    """As if a pilot on every subcarrier settled those: only the estimate's noise is left."""
    orders = np.stack([estimate, estimate[::-1]])
    orders = orders * 1j ** np.rint(np.angle(truth * orders.conj()) / (np.pi / 2))
    misses = np.square(np.abs(orders - truth)).sum(axis=1)
    return np.where(misses[0] <= misses[1], *orders)
