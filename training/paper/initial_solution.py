"""The "initial solution": Algorithms 1 and 2, then the best of four guesses at where H^4 and G^4 cross."""

from itertools import product

import numpy as np

from edge.arrays import Complexes
from edge.separation.roots import fourth_root, moment_roots, sort_roots
from training.paper.detection import distances

_CROSSOVERS = 2


def initial_solution(received: Complexes, taps: int) -> Complexes:
    """received [symbol, subcarrier] to channels [2, subcarrier], which are known to be `taps` long."""
    candidates = [
        _shortened(fourth_root(each), taps) for each in hypotheses(sort_roots(moment_roots(received)))
    ]
    return min(candidates, key=lambda channels: distances(received, channels).min(axis=0).sum())


def hypotheses(roots: Complexes) -> list[Complexes]:
    """Each way of swapping the sorted roots [2, subcarrier], or not, past the two places where they come closest."""
    before, after = roots[:, :-1], roots[:, 1:]
    cost_of_swapping = np.abs(after[::-1] - before).sum(axis=0) - np.abs(after - before).sum(axis=0)
    apart, past = roots.shape[1] // 16, []
    for _ in range(_CROSSOVERS):
        place = int(cost_of_swapping.argmin())
        cost_of_swapping[max(0, place - apart) : place + apart + 1] = np.inf
        past.append(np.arange(roots.shape[1]) > place)
    return [
        np.where(np.dot(swaps, past) % 2, roots[::-1], roots) for swaps in product((0, 1), repeat=_CROSSOVERS)
    ]


def _shortened(channels: Complexes, taps: int) -> Complexes:
    return np.fft.fft(np.fft.ifft(channels)[:, :taps], channels.shape[1])
