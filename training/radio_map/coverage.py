"""Where each link is heard."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from edge.arrays import Floats, Indices
from training.grid import apart_by_floor
from training.survey.visits import Visits

_NEIGHBOURS = 8
_VALUES_A_PASS = 2**19
_REACH_SPACINGS = 2.0
_MOST_CHANCE_UNSEEN = 0.9  # far from a late sender's points, so that its absence there never degrades a fix


def chance_of_hearing(
    visits: Visits, places: Floats, place_floor: Indices, spacing_m: float, *, in_one_window: bool = False
) -> Floats:
    """[place, link], from the surveyed points nearby. A slow sender may be heard, yet miss a short window.

    A sender that came late is judged by the points surveyed since. Far from those, it is taken to be
    heard as often as the most widely heard sender.
    """
    chance = _among_points(visits, places, place_floor, spacing_m, in_one_window)
    usual = min(float(chance.mean(axis=0).max()), _MOST_CHANCE_UNSEEN)
    for link in filter(visits.came_late, range(len(visits.links))):
        since = visits.since_arrival(link)
        if len(since.of_link[0].visit):  # in cross-validation, all of them may be held out
            nearby = _among_points(since, places, place_floor, spacing_m, in_one_window)[:, 0]
            doubt = remoteness(since, places, place_floor, spacing_m)
            chance[:, link] = nearby + doubt * (usual - nearby)
    return chance


def remoteness(visits: Visits, places: Floats, place_floor: Indices, spacing_m: float) -> Floats:
    """[place]: 0 at the visits' points, and nearly 1 where they are too far off to say anything."""
    points = KDTree(apart_by_floor(visits.points_xy, visits.points_floor))
    distance_m = points.query(apart_by_floor(places, place_floor))[0]
    return 1 - np.exp(-0.5 * (distance_m / (_REACH_SPACINGS * spacing_m)) ** 2)


def _among_points(
    visits: Visits, places: Floats, place_floor: Indices, spacing_m: float, in_one_window: bool
) -> Floats:
    points = apart_by_floor(visits.points_xy, visits.points_floor)
    times_heard = [
        np.bincount(visits.point[heard.visit], heard.share if in_one_window else None, len(points))
        for heard in visits.of_link
    ]
    at_point = np.column_stack(times_heard) / np.bincount(visits.point)[:, None]
    places = apart_by_floor(places, place_floor)
    distance, nearest = KDTree(points).query(places, range(1, min(_NEIGHBOURS, len(points)) + 1))
    weight = softmax(-0.5 * (distance / (0.7 * spacing_m)) ** 2, axis=1)
    passes = np.array_split(np.arange(len(places)), 1 + len(places) * len(visits.links) // _VALUES_A_PASS)
    return np.vstack([np.einsum("pn,pnl->pl", weight[some], at_point[nearest[some]]) for some in passes])
