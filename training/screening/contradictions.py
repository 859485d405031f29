"""Recordings that the rest of a survey contradicts: their signal belongs to another place than their row says.

A signal that is merely unusual is no contradiction, since that is what a new room looks like. It must also
match somewhere else. Every limit is relative to what is usual in the same survey, so where the signal says
little about the place, little is left out.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Flags, Floats, Indices
from edge.features.links import ENOUGH_SENDERS
from training.grid import apart_by_floor
from training.screening.likeness import Likeness, spacing_m
from training.survey.survey import Recording, Walk
from training.survey.visits import Visits

_FEWEST_RECORDINGS = 8  # with fewer, nothing can be called usual
_NEIGHBOURS, _MOST_SEARCHED_FOR_NEIGHBOURS = 6, 64
_MOST_SAMPLED, _MOST_COMPARED = 200, 3000  # visits; they keep the time in proportion to the survey
_USUAL_SHARE = 0.9
# Differences of signal, as multiples of what nine visits in ten show beside their neighbours.
_UNLIKE_NEIGHBOURS, _LIKE_ELSEWHERE, _LIKE_ELSEWHERE_IF_REMOTE = 1.5, 2.0, 4.0
# How many times better the match elsewhere must be. With few senders, far places look alike by chance.
_BETTER_ELSEWHERE, _BETTER_WITH_FEW_SENDERS = 2.0, 3.0
_FAR_SPACINGS, _FAR_USUAL_MISSES, _REMOTE_SPACINGS, _BESIDE_A_WALK_SPACINGS = 2.0, 2.0, 5.0, 3.0
_MOST_REMOTE_TOGETHER = 3
_JUMP_M, _JUMP_M_PER_S, _JUMP_IN_USUAL_SPEEDS = 5.0, 3.0, 4.0


def walks_that_jump(recordings: Sequence[Recording]) -> dict[Recording, str]:
    """The walks with a long leg that is far faster than the survey's others, as a mistyped waypoint makes it."""
    walks = {each: each.place for each in recordings if isinstance(each.place, Walk)}
    lengths_m = {each: np.linalg.norm(np.diff(walk.xy, axis=0), axis=1) for each, walk in walks.items()}
    speeds = {each: lengths_m[each] / np.maximum(np.diff(walk.time_s), 1e-3) for each, walk in walks.items()}
    moving = [speed for own in speeds.values() for speed in own if speed > 0]
    if not moving:
        return {}
    # The lower quartile, since one wrong waypoint spoils two legs of what may be only a few.
    usual = np.quantile(moving, 0.25, method="lower")
    fastest = max(_JUMP_M_PER_S, _JUMP_IN_USUAL_SPEEDS * usual)
    reasons = {}
    for each, walk in walks.items():
        for leg in np.flatnonzero((lengths_m[each] > _JUMP_M) & (speeds[each] > fastest))[:1]:
            reasons[each] = (
                f"its path goes from {_place(walk.xy[leg])} to {_place(walk.xy[leg + 1])} in "
                f"{walk.time_s[leg + 1] - walk.time_s[leg]:.1f} s, where the survey's usual pace is {usual:.1f} m/s"
            )
    return reasons


def contradicted(visits: Visits, sources: Sequence[Recording]) -> dict[Recording, str]:
    """The contradicted recordings, each with the reason. A walk is judged by most of its visits.

    sources: the recording of each visit.
    """
    visits_of = Counter(sources)
    if len(visits_of) < _FEWEST_RECORDINGS or len(visits.points_xy) < 2:
        return {}
    check = _PlaceCheck(visits, sources)
    against: Counter[Recording] = Counter()
    reasons = {}
    for visit, source in enumerate(sources):
        if (match := check.true_place(visit, is_walk=isinstance(source.place, Walk))) is not None:
            against[source] += 1
            stated, found = (
                _place(visits.xy[each]) + f" on floor {visits.floor[each]}" * bool(np.ptp(visits.floor))
                for each in (visit, match)
            )
            reasons[source] = f"it is placed at {stated}, but its signal is like that around {found}"
    return {source: reasons[source] for source, count in against.items() if count > visits_of[source] / 2}


def _place(xy: Floats) -> str:
    return f"({round(float(xy[0]), 2):g}, {round(float(xy[1]), 2):g})"


class _PlaceCheck:
    """Compares each visit's signal with those of the other recordings."""

    def __init__(self, visits: Visits, sources: Sequence[Recording]) -> None:
        numbers: dict[Recording, int] = {}
        self._source = np.array([numbers.setdefault(each, len(numbers)) for each in sources])
        self._floor, self._places = visits.floor, apart_by_floor(visits.xy, visits.floor)
        self._likeness, self._spacing_m = Likeness(visits), spacing_m(visits)
        self._links_heard = np.bincount(np.concatenate([heard.visit for heard in visits.of_link]))
        self._tree, self._remote = KDTree(self._places), _remote(visits, self._spacing_m)
        self._compared = _at_most(np.flatnonzero(~self._remote), _MOST_COMPARED)
        every = np.arange(len(visits))
        self._beside, self._gap_m = np.array([self._beside_neighbours(visit) for visit in every.tolist()]).T
        known = self._beside[np.isfinite(self._beside)]
        self._usual = float(np.quantile(known, _USUAL_SHARE)) if len(known) else 0.0
        misses_m = [self._best_match(visit)[2] for visit in _at_most(every, _MOST_SAMPLED)]
        usual_miss_m = np.quantile(misses_m, _USUAL_SHARE, method="lower")
        self._far_m = max(_FAR_SPACINGS * self._spacing_m, _FAR_USUAL_MISSES * usual_miss_m)

    def true_place(self, visit: int, *, is_walk: bool) -> int | None:
        """The visit at whose place this one seems to have been made, if that is not its own."""
        if self._remote[visit]:
            match, difference, _ = self._best_match(visit)
            return match if difference < _LIKE_ELSEWHERE_IF_REMOTE * self._usual else None
        if self._beside[visit] <= _UNLIKE_NEIGHBOURS * self._usual:
            return None
        if is_walk and self._gap_m[visit] > _BESIDE_A_WALK_SPACINGS * self._spacing_m:
            return None  # it covers floor that no other recording knows
        match, difference, miss_m = self._best_match(visit)
        times = _BETTER_ELSEWHERE if self._links_heard[visit] >= ENOUGH_SENDERS else _BETTER_WITH_FEW_SENDERS
        is_better = difference < min(_LIKE_ELSEWHERE * self._usual, self._beside[visit] / times)
        return match if is_better and miss_m > self._far_m else None

    def _beside_neighbours(self, visit: int) -> tuple[float, float]:
        """How its signal differs from the two most alike of its neighbours, and how far off the nearest is."""
        count = min(_MOST_SEARCHED_FOR_NEIGHBOURS, len(self._places))
        distance_m, near = self._tree.query(self._places[visit], count)
        others = (self._source[near] != self._source[visit]) & (self._floor[near] == self._floor[visit])
        distance_m, near = distance_m[others], near[others]
        if not len(near):
            return np.inf, np.inf
        near = near[distance_m <= distance_m[:_NEIGHBOURS].max() + 1e-6]
        return np.sort(self._likeness.differences(visit, near))[:2].mean(), distance_m[0]

    def _best_match(self, visit: int) -> tuple[int, float, float]:
        """The most alike visit; the difference from the best two; the distance to the nearest of the best three."""
        others = self._compared[self._source[self._compared] != self._source[visit]]
        if not len(others):
            return visit, np.inf, 0.0
        differences = self._likeness.differences(visit, others)
        best = np.argsort(differences)[:3]
        miss_m = np.linalg.norm(self._places[others[best]] - self._places[visit], axis=1).min()
        return int(others[best[0]]), differences[best[:2]].mean(), miss_m


def _remote(visits: Visits, spacing_m: float) -> Flags:
    """[visit]: alone, or nearly, at over half the site's size from the rest of it."""
    points = visits.points_xy
    size_m = np.linalg.norm(np.ptp(np.quantile(points, [0.15, 0.85], axis=0, method="nearest"), axis=0))
    together = min(_MOST_REMOTE_TOGETHER, 1 + len(points) // 12)
    gap_m = KDTree(points).query(points, [1 + together])[0][:, 0]
    return (gap_m > max(_REMOTE_SPACINGS * spacing_m, size_m / 2))[visits.point]


def _at_most(indices: Indices, most: int) -> Indices:
    return indices[:: max(1, -(-len(indices) // most))]
