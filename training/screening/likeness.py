"""How alike the signals of a survey's visits are, measured against how neighbouring places differ."""

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats, Indices
from training.grid import apart_by_floor
from training.survey.visits import Visits

_NEAR_POINTS = 3
_LEAST_WEIGHT = 0.02
_LEAST_VARIANCE_SHARE = 0.01  # of a moment's variance over the site; neighbours never agree exactly


def spacing_m(visits: Visits) -> float:
    """The usual distance from a point to its second neighbour, so that close pairs do not pass for a grid."""
    points = apart_by_floor(visits.points_xy, visits.points_floor)
    return float(np.median(KDTree(points).query(points, min(3, len(points)))[0][..., -1]))


class Likeness:
    """Each moment is scaled by how much it differs between neighbours, and counts as far as it follows the place."""

    def __init__(self, visits: Visits) -> None:
        self._visits = visits
        places = apart_by_floor(visits.xy, visits.floor)
        self._rows = np.full((len(visits), len(visits.links)), -1)  # in each link's values; -1 if not heard
        self._values: list[Floats] = []
        self._weight = np.zeros(len(visits.links))
        for link, heard in enumerate(visits.of_link):
            self._rows[heard.visit, link] = np.arange(len(heard.visit))
            values, self._weight[link] = _scaled(heard.mean, places[heard.visit], visits.point[heard.visit])
            # The last row stands in where the link was not heard: it can only be as at its weakest.
            self._values.append(np.vstack([values, values[heard.mean[:, 0].argmin()]]))

    def differences(self, visit: int, others: Indices) -> Floats:
        """[other]: about 1 between neighbours. Only the links that `visit` heard count, as a row may be missing."""
        total, weight = np.zeros((2, len(others)))
        not_there_yet = self._visits.not_there_yet
        for link in np.flatnonzero(self._rows[visit] >= 0).tolist():
            values = self._values[link]
            squares = np.square(values[self._rows[others, link]] - values[self._rows[visit, link]]).sum(
                axis=1
            )
            squares += self._weight[link] * (self._rows[others, link] < 0)  # silence matches nothing exactly
            known = True if not_there_yet is None else ~not_there_yet[others, link]
            total += known * squares
            weight += known * self._weight[link]
        return np.divide(total, weight, out=np.full(len(others), np.inf), where=weight > 0)


def _scaled(means: Floats, places: Floats, point: Indices) -> tuple[Floats, float]:
    """means [visit, moment] of one link, scaled; and the squared distance that is usual between neighbours."""
    first = np.unique(point, return_index=True)[1]
    if len(first) < 2:
        return np.zeros_like(means), 0.0
    ranks = range(2, min(_NEAR_POINTS + 1, len(first)) + 1)
    near = first[KDTree(places[first]).query(places, ranks)[1]]
    anywhere = 2 * means.var(axis=0) + 1e-12
    nearby = np.mean([np.square(means - means[each]).mean(axis=0) for each in near.T], axis=0)
    nearby += _LEAST_VARIANCE_SHARE * anywhere
    weight = np.maximum(np.clip(1 - nearby / anywhere, 0, 1) ** 2, _LEAST_WEIGHT**2)
    return (means * np.sqrt(weight / nearby)).astype(np.float32), float(weight.sum())
