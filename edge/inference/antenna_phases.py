"""The phase offsets between a card's antennas, which may change whenever the card is reset.

They are the same for every sender, so the antenna covariances of several senders reveal them.
"""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Complexes, Floats
from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.model.file import Tables

_SWEEPS = 3


class AntennaPhases:
    """`features` indexes those that hold a covariance: each real part, followed by its imaginary part."""

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        real, pairs = [], []
        for feature, (link, column) in enumerate(zip(tables["link"], tables["column"], strict=True)):
            moments = csi_moments(links[link].layout)
            group = moments.groups["covariance"]
            if group.start <= column < group.stop and (column - group.start) % 2 == 0:
                real.append(feature)
                pairs.append(moments.rx_pairs[(column - group.start) // 2 % len(moments.rx_pairs)])
        self.features = np.array([(feature, feature + 1) for feature in real], np.intp).ravel()
        self._link = tables["link"][real]
        self.antennas = max(each.layout.rx for each in links)
        self._first, self._second = np.array(pairs, np.intp).reshape(-1, 2).T
        # [covariance, antenna x antenna]: which pair each one is evidence for, and how much it counts
        pair = self._first * self.antennas + self._second
        precision = (tables["weight"] / tables["scale"] ** 2)[self.features].reshape(-1, 2).sum(axis=1)
        self._to_pairs = ((pair[:, None] == np.arange(self.antennas**2)) * precision[:, None]).astype(
            np.complex64
        )

    def with_offsets(self, values: Floats, offsets: Complexes) -> Floats:
        """values [window, value] as if each antenna's signal had been multiplied by offsets [window, antenna]."""
        covariances = self._covariances(values)
        covariances *= offsets[:, self._first] * offsets[:, self._second].conj()
        result = values.copy()
        result[:, self.features] = covariances.view(np.float32)
        return result

    def with_link_offsets(self, values: Floats, offsets: Complexes) -> Floats:
        """Likewise for one window's values [value], with offsets [link, antenna]."""
        result, link = values.copy(), self._link
        covariances = values[self.features].view(np.complex64)
        result[self.features] = (
            covariances * offsets[link, self._first] * offsets[link, self._second].conj()
        ).view(np.float32)
        return result

    def best_offsets(self, values: Floats, expected: Floats) -> Complexes:
        """The offsets [window, antenna] that bring the covariances of `values` closest to those of `expected`."""
        evidence = (self._covariances(expected) * self._covariances(values).conj()) @ self._to_pairs
        evidence = evidence.reshape(-1, self.antennas, self.antennas)
        evidence = evidence + evidence.conj().transpose(0, 2, 1)
        # The first antenna is the reference. Each of the others in turn takes the phase that the rest suggest.
        offsets = np.zeros(evidence.shape[:2], np.complex64)
        offsets[:, 0] = 1
        for antenna in [*range(1, self.antennas)] * _SWEEPS:
            offsets[:, antenna] = np.exp(1j * np.angle((evidence[:, antenna] * offsets).sum(axis=1)))
        return offsets

    def _covariances(self, values: Floats) -> Complexes:
        return values.take(self.features, axis=1).view(np.complex64)
