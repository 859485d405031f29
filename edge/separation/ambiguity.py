"""Rival answers: the same channels, with another order or rotation past some subcarrier.

A wrong answer slips, that is, changes its labelling where a channel fades or two look alike, and its delay
windows widen to fit that. The right answer is then a rival that is about as smooth.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.delay_windows import DelayWindow
from edge.separation.labelling import labellings


@dataclass(frozen=True)
class Rivals:
    """Every way to relabel the band past one subcarrier. The tables are [labelling, last subcarrier kept]."""

    channels: Complexes  # [subcarrier, transmitter]
    margins: Floats  # nats by which each is less smooth than the channels as they are
    changes: Floats  # the share of a channel's energy by which each differs from them

    def margin(self, least_change: float) -> float:
        return float(np.min(self.margins, where=self.changes > least_change, initial=np.inf))

    def closest(self, least_change: float, apart: int) -> Iterator[tuple[int, Complexes]]:
        """The cut and the channels of the likeliest rivals in turn, with cuts at least `apart`."""
        orders, turns = labellings(self.channels.shape[1])
        margins = np.where(self.changes > least_change, self.margins, np.inf)
        while np.isfinite(margins.min()):
            labelling, cut = divmod(int(margins.argmin()), margins.shape[1])
            rival = self.channels.copy()
            rival[cut + 1 :] = self.channels[cut + 1 :, orders[labelling]] * turns[labelling]
            yield cut, rival
            margins[:, max(0, cut - apart) : cut + apart] = np.inf


def find_rivals(channels: Complexes, variances: Floats, windows: list[DelayWindow]) -> Rivals:
    """channels, variances: [subcarrier, transmitter]. Running sums give the cost of every cut at once."""
    orders, turns = labellings(channels.shape[1])
    energies = np.sum(np.abs(channels) ** 2, axis=0)
    costs = np.zeros((len(orders), len(channels)))  # [labelling, the last subcarrier that keeps its label]
    changes = np.zeros((2, *costs.shape))
    weights = 1 / variances.max(axis=1)  # a channel that is handed over takes its errors along
    all_before = np.cumsum(np.abs(channels.T) ** 2 * weights, axis=1)
    for own, window in enumerate(windows):
        scaled = window.paths.T * np.sqrt(energies[own] / len(channels))
        weighted = scaled.conj() * weights
        whitened = np.linalg.solve(np.linalg.cholesky(weighted @ scaled.T + np.eye(len(scaled))), weighted)
        held_before = np.cumsum(whitened * channels.T[:, None], axis=2)  # [transmitter, dimension, cut]
        held_after = held_before[..., -1:] - held_before
        outside = all_before[own] - np.sum(np.abs(held_before[own]) ** 2, axis=0)
        outside = outside + all_before[:, -1:] - all_before - np.sum(np.abs(held_after) ** 2, axis=1)
        crossing = np.sum(held_before[own].conj() * held_after, axis=1)
        source, turn = orders[:, own], turns[:, own, None]
        costs += outside[source] - 2 * (turn * crossing[source]).real
        moved = np.cumsum(np.abs(turn * channels.T[source] - channels[:, own]) ** 2, axis=1) / (
            energies[own] + 1e-30
        )
        changes += [moved, moved[:, -1:] - moved]
    # Relabelling nearly all of the band changes as little as relabelling nearly none of it.
    return Rivals(channels, costs - costs[0], changes.min(axis=0) / len(windows))
