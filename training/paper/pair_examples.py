"""Examples for the `pair` front end: the survey's own windows, disturbed, with the two channels in either order."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats, Indices
from edge.features.links import Link
from edge.paper.pair import PairFrontEnd, shape_moments
from firmware_bridge.errors import WavefixError
from training.examples.base import Examples
from training.grid import FLOORS_APART_M, SurveyGrid, apart_by_floor
from training.paper.blind_examples import pairs_of_senders, visits_hearing_both
from training.survey.visits import RUN_PACKETS, Visits

_NOISE = 0.15  # in standard units, on average
_LEVEL_DRIFT_DB = 2.0  # of both channels together; each drifts by half as much again
_STRANGE_SHARE, _MOVED_SHARE = 0.1, 0.4
_SLIP_TAPS = 2.0  # by which the middle of the echoes may move
_HEAD_WEIGHT = 0.1  # the head only tells familiar from unfamiliar, and should not crowd out the position


class PairExamples:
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

    def __init__(self, visits: Visits, grid: SurveyGrid, rng: np.random.Generator) -> None:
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
        self._decay = groups["decay"]
        self._expected = self.front_end.standardised(whole)
        self._neighbours = _Neighbours(visits.xy[self._usable], visits.floor[self._usable])
        self._chances = visits.weight[self._usable] / visits.weight[self._usable].sum()

    def draw(self, count: int) -> Examples:
        rng, visits = self._rng, self._visits
        chosen = rng.choice(len(self._usable), count, p=self._chances)
        # Part of the way to a neighbouring point, a channel keeps something of both.
        other, way = self._neighbours.of(chosen, rng), rng.random((count, 1, 1), np.float32)
        moved = rng.random(count) < _MOVED_SHARE
        way[~moved] = 0
        given = _blend(self._windows(chosen), self._windows(other), way)
        given[moved] = self._faded_anew(given[moved], given[rng.integers(count, size=moved.sum())])
        expected = _blend(self._expected[chosen], self._expected[other], way)
        visit, other = self._usable[chosen], self._usable[other]
        xy = visits.xy[visit] + way[:, 0] * (visits.xy[other] - visits.xy[visit])
        given += (
            2 * _NOISE * rng.random((count, 1, 1), np.float32) * rng.standard_normal(given.shape, np.float32)
        )
        drift_db = rng.normal(0, _LEVEL_DRIFT_DB, (count, 1)) + rng.normal(0, _LEVEL_DRIFT_DB / 2, (count, 2))
        given[..., 0] += drift_db / self.front_end.tables["scale"][0]
        # Two channels that were never heard together stand for any spot that was not surveyed. Without them, the
        # network would give such a spot, confidently, to whichever surveyed one it happens to resemble.
        strange = rng.random(count) < _STRANGE_SHARE
        given[strange, 1] = given[rng.integers(count, size=strange.sum()), 1]
        place = np.where(strange, rng.integers(count, size=count), np.arange(count))
        swapped = rng.random(count) < 0.5
        given[swapped], expected[swapped] = given[swapped, ::-1], expected[swapped, ::-1]
        return Examples(
            {"fingerprint": given.reshape(count, -1)},
            xy[place],
            visits.floor[visit[place]],
            strange & (rng.random(count) < 0.5),
            {"expected": expected.reshape(count, -1)},
            {"expected": np.outer(np.where(strange, 0.0, _HEAD_WEIGHT), np.ones(expected[0].size))},
        )

    def _faded_anew(self, moved: Floats, any_other: Floats) -> Floats:
        """Standardised [example, link, moment]. Off a point only the level and the decay still tell the place."""
        centre, scale = (self.front_end.tables[name][self._decay] for name in ("centre", "scale"))
        slip = self._rng.normal(0, _SLIP_TAPS, (*moved.shape[:2], 1))
        decay = (_slid(moved[..., self._decay] * scale + centre, slip) - centre) / scale
        return np.concatenate([moved[..., :1], any_other[..., 1 : self._decay.start], decay], axis=2)

    def _windows(self, usable: Indices) -> Floats:
        runs = self._rng.integers(len(RUN_PACKETS), size=len(usable))
        return self.front_end.standardised(self._visits.windows(self._usable[usable], runs))


class _Neighbours:
    def __init__(self, xy: Floats, floor: Indices) -> None:
        """xy [visit, 2] and floor [visit]."""
        points, point, self._visits_there = np.unique(
            apart_by_floor(xy, floor), axis=0, return_inverse=True, return_counts=True
        )
        self._point, self._by_point = point.ravel(), np.argsort(point.ravel())
        self._starts = self._visits_there.cumsum() - self._visits_there
        distance, nearest = KDTree(points).query(points, [2, 3], distance_upper_bound=FLOORS_APART_M / 2)
        self._nearest = np.where(np.isfinite(distance), nearest, np.arange(len(points))[:, None])

    def of(self, visit: Indices, rng: np.random.Generator) -> Indices:
        """A visit to one of the two nearest points on each one's floor, or failing that to its own."""
        point = self._nearest[self._point[visit], rng.integers(2, size=len(visit))]
        return self._by_point[self._starts[point] + rng.integers(self._visits_there[point])]


def _slid(values: Floats, steps: Floats) -> Floats:
    """values [..., n], each row read `steps` [..., 1] further on. Its ends are held."""
    at = np.clip(np.arange(values.shape[-1]) + steps, 0, values.shape[-1] - 1)
    below, above = (np.take_along_axis(values, edge(at).astype(np.intp), -1) for edge in (np.floor, np.ceil))
    return below + at % 1 * (above - below)


def _blend(first: Floats, second: Floats, way: Floats) -> Floats:
    """Standardised [example, link, moment], in the closer of the two orders."""
    straight, crossed = (
        np.square(first - each).sum(axis=(1, 2), keepdims=True) for each in (second, second[:, ::-1])
    )
    second = np.where(crossed < straight, second[:, ::-1], second)
    return first + way * (second - first)
