"""Examples for the `blind` front end: surveyed channels, mixed and taken apart by Algorithms 1 and 2."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from edge.arrays import Indices
from edge.features.links import Link
from edge.paper.blind import AlignedChannels, BlindFrontEnd, encode
from edge.paper.mixing import SYMBOLS, mix
from edge.separation.roots import moment_roots, sort_roots
from firmware_bridge.errors import WavefixError
from training.examples.base import Examples
from training.grid import SurveyGrid
from training.survey.visits import RUN_PACKETS, Visits

_SNR_RANGE_DB = (10, 40)  # the paper's
_BLOCKS_PER_VISIT = 100
_MOST_RECEIVED_VALUES = 150_000_000  # mixing is the slow part, so blocks are made once and reused
_BLOCKS_PER_PASS = 64
_INPUT_NOISE = 0.4  # keeps the network from learning the reused blocks by heart


class BlindExamples:
    @staticmethod
    def choose_links(heard: Sequence[Link]) -> list[Link]:
        if not (links := two_channels(heard)):
            raise WavefixError(
                "--frontend blind needs two channels with phase: two antennas at either end, or two senders of "
                "one bandwidth. This survey has none; use --frontend csi."
            )
        return links

    @staticmethod
    def kept_moments(link: Link) -> int:
        return AlignedChannels(link.layout).width

    def __init__(self, visits: Visits, grid: SurveyGrid, rng: np.random.Generator) -> None:
        self._rng = rng
        self.front_end = BlindFrontEnd(visits.links, {})
        whole = visits.windows(np.arange(len(visits)), None)
        usable = visits_hearing_both(visits, "blind")
        fourth = self.front_end.channel_pair(whole) ** 4
        blocks = min(_BLOCKS_PER_VISIT * len(usable), _MOST_RECEIVED_VALUES // (SYMBOLS * fourth.shape[-1]))
        visit = np.resize(usable, blocks)
        passes = []
        for some in np.array_split(visit, -(-blocks // _BLOCKS_PER_PASS)):
            pairs = self.front_end.channel_pair(
                visits.windows(some, rng.integers(len(RUN_PACKETS), size=len(some)))
            )
            passes.append(sort_roots(moment_roots(mix(pairs, rng.uniform(*_SNR_RANGE_DB, len(some)), rng))))
        self._roots, self._xy = encode(np.concatenate(passes)), visits.xy[visit]
        self._floor = visits.floor[visit]
        # The answer's order follows the roots', which is all that the network can know of it.
        orders = np.stack([encode(fourth[visit]), encode(fourth[visit, ::-1])])
        self._clean = orders[
            np.argmin(np.sum((orders - self._roots) ** 2, axis=2), axis=0), np.arange(blocks)
        ]

    def draw(self, count: int) -> Examples:
        block = self._rng.integers(len(self._xy), size=count)
        roots, clean = self._roots[block], self._clean[block]
        swapped = self._rng.random(count) < 0.5
        for values in (roots, clean):
            values[swapped] = np.roll(values[swapped], values.shape[1] // 2, axis=1)
        strength = 2 * _INPUT_NOISE * self._rng.random((count, 1), np.float32)
        roots += strength * self._rng.standard_normal(roots.shape, np.float32)
        return Examples(
            {"fingerprint": roots},
            self._xy[block],
            self._floor[block],
            np.zeros(count, bool),
            {"expected": clean},
            {"expected": np.ones_like(clean)},
        )


def two_channels(heard: Sequence[Link]) -> list[Link]:
    """One sender's two antennas as in the paper; failing that two senders; failing that two receive antennas."""
    usable = _with_phase(heard)
    choices = [[link] for link in usable if link.layout.tx > 1]
    choices += pairs_of_senders(usable) + [[link] for link in usable if link.layout.rx > 1]
    return choices[0] if choices else []


def _with_phase(links: Sequence[Link]) -> list[Link]:
    return [link for link in links if link.layout.has_phase and len(link.layout.subcarriers) >= 12]


def pairs_of_senders(heard: Sequence[Link]) -> list[list[Link]]:
    return [
        [link, other]
        for link, other in combinations(_with_phase(heard), 2)
        if other.layout == link.layout and other.sender != link.sender
    ]


def visits_hearing_both(visits: Visits, frontend: str) -> Indices:
    usable = reduce(np.intersect1d, [heard.visit for heard in visits.of_link])
    if not len(usable):
        senders = " and ".join(link.sender for link in visits.links)
        raise WavefixError(f"--frontend {frontend} needs {senders} together, but too few points hear both.")
    return usable
