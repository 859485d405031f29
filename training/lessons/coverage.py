"""Where each link is heard."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from edge.arrays import Floats, Indices
from training.floor import apart_by_floor
from training.survey.visits import Visits

_NEIGHBOURS = 8


def chance_of_hearing(
    visits: Visits, places: Floats, place_floor: Indices, spacing_m: float, *, in_one_window: bool = False
) -> Floats:
    """[place, link], from the surveyed points nearby. A slow sender may be heard, yet miss a short window."""
    points, places = (
        apart_by_floor(visits.points_xy, visits.points_floor),
        apart_by_floor(places, place_floor),
    )
    at_point = (
        np.column_stack(
            [
                np.bincount(visits.point[heard.visit], heard.share if in_one_window else None, len(points))
                for heard in visits.of_link
            ]
        )
        / np.bincount(visits.point)[:, None]
    )
    distance, nearest = KDTree(points).query(places, range(1, min(_NEIGHBOURS, len(points)) + 1))
    weight = softmax(-0.5 * (distance / (0.7 * spacing_m)) ** 2, axis=1)
    return np.einsum("pn,pnl->pl", weight, at_point[nearest])
