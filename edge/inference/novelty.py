"""The novelty score: how far a window's features are from what the survey would expect at its position."""

import numpy as np

from edge.arrays import Floats, constant
from edge.model.file import Tables

# As a share of the usual one: a link that fits very well must not hide those that do not.
_LEAST_DISTANCE = constant(0.2)
_ABOVE_LEAST = constant(1 - 0.2)
_ENOUGH_PACKETS = 3  # for a window to have no extra noise


class NoveltyScore:
    """The mean over links of the log of each one's distance. An ordinary window scores near 0.

    The table `weight` [feature] is each squared residual's share in its link's distance. `single_packet_excess`
    [link] is how much farther from the survey one packet lies than several do.
    """

    def __init__(self, tables: Tables, links: int) -> None:
        self._to_distances = (tables["link"][:, None] == np.arange(links)) * tables["weight"][:, None]
        self._excess, self._ones = tables["single_packet_excess"], np.ones(links, np.float32)

    def __call__(self, residual: Floats, packets: Floats) -> Floats:
        """residual: [window, feature], standardised. packets: [window, link]."""
        distance = np.square(residual).dot(self._to_distances)
        if min(packets.flat) < _ENOUGH_PACKETS:
            distance /= 1 + self._excess * extra_noise(packets)
        heard = np.sign(packets)
        scores = np.log(_LEAST_DISTANCE + _ABOVE_LEAST * distance) * heard
        return scores.dot(self._ones) / heard.dot(self._ones)


def extra_noise(packets: Floats) -> Floats:
    """A window's noise beyond that of three packets, as a share of one packet's.

    More than three count as three: a receiver that stands quite still does not average its fades away.
    """
    return np.maximum(1.5 / np.maximum(packets, 1) - 0.5, 0)
