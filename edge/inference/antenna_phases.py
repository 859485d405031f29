"""The phase offsets between a card's antennas, which may change whenever the card is reset.

They are the same for every sender, so several senders' bearings reveal them.
"""

import cmath
from collections.abc import Sequence
from operator import mul

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.links import Link

_SWEEPS = 3


class AntennaPhases:
    def __init__(self, links: Sequence[Link], link: Indices, column: Indices, weight: Floats) -> None:
        """link, column, weight: [feature]. A bearing's real and imaginary parts are adjacent features."""
        real, pairs = [], []
        for feature, (index, moment) in enumerate(zip(link.tolist(), column.tolist(), strict=True)):
            moments = csi_moments(links[index].layout)
            bearing = moments.groups["bearing"]
            if bearing.start <= moment < bearing.stop and (moment - bearing.start) % 2 == 0:
                real.append(feature)
                pairs.append(moments.rx_pairs[(moment - bearing.start) // 2 % len(moments.rx_pairs)])
        self.features = np.array([(feature, feature + 1) for feature in real], np.intp).ravel()
        self.antennas = max(each.layout.rx for each in links)
        self._first, self._second = np.array(pairs, np.intp).reshape(-1, 2).T.copy()
        # [bearing, antenna x antenna]: where each bearing's evidence goes, and how much it counts
        cell = self._first * self.antennas + self._second
        precision = weight[self.features].reshape(-1, 2).sum(axis=1, keepdims=True)
        self._to_pairs = ((cell[:, None] == np.arange(self.antennas**2)) * precision).astype(np.complex64)

    def turned(self, features: Floats, turns: Complexes) -> Floats:
        """features [window, feature] as if each antenna's signal had been multiplied by turns [window, rx]."""
        bearings = self._bearings(features)
        bearings *= turns.take(self._first, 1) * turns.take(self._second, 1).conj()
        result = features.copy()
        result[:, self.features] = bearings.view(np.float32)
        return result

    def turned_towards(self, features: Floats, expected: Floats) -> Floats:
        """`features` under the antenna phases that bring its bearings closest to those of `expected`."""
        evidence = (self._bearings(expected) * self._bearings(features).conj()).dot(self._to_pairs)
        evidence = evidence.reshape(-1, self.antennas, self.antennas)
        evidence = evidence + evidence.conj().transpose(0, 2, 1)
        return self.turned(
            features, np.array([_best_turns(each) for each in evidence.tolist()], np.complex64)
        )

    def _bearings(self, features: Floats) -> Complexes:
        return features.take(self.features, 1).view(np.complex64)


def _best_turns(evidence: list[list[complex]]) -> list[complex]:
    """Each antenna in turn takes the phase that the others' evidence [antenna, antenna] suggests."""
    turns = [1 + 0j] + [0j] * (len(evidence) - 1)
    for _ in range(_SWEEPS):
        for antenna in range(1, len(turns)):
            turns[antenna] = cmath.rect(1, cmath.phase(sum(map(mul, evidence[antenna], turns))))
    return turns
