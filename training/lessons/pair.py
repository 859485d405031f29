"""Examples for the `pair` front end: the survey's own windows, disturbed, with the two channels in either order."""

from collections.abc import Sequence

import numpy as np

from edge.frontends.pair import PairFrontEnd, shape_moments
from edge.preprocess.links import Link
from firmware_bridge.errors import WavefixError
from training.floor import Floor
from training.lessons.base import Examples
from training.lessons.blind import pairs_of_senders, visits_hearing_both
from training.survey.visits import RUN_PACKETS, Visits

_NOISE = 0.15  # in standard units, on average
_LEVEL_DRIFT_DB = 2.0  # of both channels together; each drifts by half as much again
_STRANGE_SHARE = 0.1
_HEAD_WEIGHT = 0.1  # the head only tells familiar from unfamiliar, and should not crowd out the position


class PairLessons:
    @staticmethod
    def choose_links(heard: Sequence[Link]) -> list[Link]:
        if not (choices := pairs_of_senders(heard)):
            raise WavefixError(
                "--frontend pair needs two senders with phase and of one bandwidth, such as the two transmitters "
                "of an IQ recording. This survey has none; use --frontend csi."
            )
        return choices[0]

    @staticmethod
    def kept_moments(link: Link) -> int:
        return shape_moments(link.layout).groups["amplitude"].start

    def __init__(self, visits: Visits, floor: Floor, rng: np.random.Generator) -> None:
        self._visits, self._rng = visits, rng
        self._usable = visits_hearing_both(visits, "pair")
        whole = visits.windows(self._usable, None)
        means = whole.means
        variance, groups = means.var(axis=(0, 1)), shape_moments(visits.links[0].layout).groups
        variance[groups["level"]] += _LEVEL_DRIFT_DB**2
        # One scale a group, so that a moment that hardly varies is not blown up into noise.
        for name in groups.keys() - {"amplitude"}:
            variance[groups[name]] = variance[groups[name]].mean() + 1e-6
        self.front_end = PairFrontEnd(
            visits.links, {"centre": means.mean(axis=(0, 1)), "scale": np.sqrt(variance)}
        )
        self._expected = self.front_end.standardised(whole)
        self._chances = visits.weight[self._usable] / visits.weight[self._usable].sum()

    def draw(self, count: int) -> Examples:
        rng, visits = self._rng, self._visits
        chosen = rng.choice(len(self._usable), count, p=self._chances)
        visit, expected = self._usable[chosen], self._expected[chosen]
        given = self.front_end.standardised(visits.windows(visit, rng.integers(len(RUN_PACKETS), size=count)))
        given += (
            2 * _NOISE * rng.random((count, 1, 1), np.float32) * rng.standard_normal(given.shape, np.float32)
        )
        drift_db = rng.normal(0, _LEVEL_DRIFT_DB, (count, 1)) + rng.normal(0, _LEVEL_DRIFT_DB / 2, (count, 2))
        given[..., 0] += drift_db / self.front_end.tables["scale"][0]
        # Two channels that were never heard together stand for any spot that was not surveyed. Without them, the
        # network would give such a spot, confidently, to whichever surveyed one it happens to resemble.
        strange = rng.random(count) < _STRANGE_SHARE
        given[strange, 1] = given[rng.integers(count, size=strange.sum()), 1]
        visit = np.where(strange, rng.choice(visit, count), visit)
        swapped = rng.random(count) < 0.5
        given[swapped], expected[swapped] = given[swapped, ::-1], expected[swapped, ::-1]
        return Examples(
            {"fingerprint": given.reshape(count, -1)},
            visits.xy[visit],
            visits.floor[visit],
            strange & (rng.random(count) < 0.5),
            {"expected": expected.reshape(count, -1)},
            {"expected": np.outer(np.where(strange, 0.0, _HEAD_WEIGHT), np.ones(expected[0].size))},
        )
