"""The radio map for levels alone: every sender's mean level, and its chance of being heard, at any place."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from edge.arrays import Floats, Indices

# Lengths are in survey spacings, so that the same values suit an office and a campus.
_FLOOR_HEIGHT, _HEARING_LENGTH, _LEVEL_LENGTH = 3.0, 0.4, 6.0
_NOISE_RATIO = 0.25  # the variance of one scan's level, beside that of the level over the site
_NEIGHBOURS_FOR_HEARING = 32
_MOST_POINTS_PER_SENDER = 1500  # the fit takes time by the cube of this
_FAINT_PERCENTILE = 10  # of all levels; far from the points that heard it, a sender's level tends to this
_MOST_KERNEL_VALUES = 2**22


class LevelMap:
    """Places are [place, 3]: x and y in metres, and the floor."""

    def __init__(self, levels: Floats, point: Indices, points: Floats, spacing_m: float) -> None:
        """levels: [scan, sender] in dBm, NaN where not heard. point: [scan], an index into the places `points`."""
        self._to_spacings = np.array([1 / spacing_m, 1 / spacing_m, _FLOOR_HEIGHT])
        self._points = points * self._to_spacings
        times_heard, total_dbm = np.zeros((2, len(points), levels.shape[1]), np.float32)
        scan, sender = np.nonzero(~np.isnan(levels))
        np.add.at(times_heard, (point[scan], sender), 1)
        np.add.at(total_dbm, (point[scan], sender), levels[scan, sender])
        mean_dbm = total_dbm / np.maximum(times_heard, 1)
        self._share_heard = (times_heard / np.bincount(point)[:, None]).astype(np.float32)
        self._faint_dbm = np.float32(np.percentile(mean_dbm[times_heard > 0], _FAINT_PERCENTILE))
        # Each sender has a Gaussian process, on the points that heard it. They share a kernel, so one product of
        # matrices evaluates them all.
        self._coefficients = np.zeros_like(mean_dbm)
        for index, times in enumerate(times_heard.T):
            own = np.flatnonzero(times)
            own = own[:: max(1, -(-len(own) // _MOST_POINTS_PER_SENDER))]
            noise = np.diag(_NOISE_RATIO * (0.5 + 0.5 / times[own]))  # repeated scans remove only half of it
            self._coefficients[own, index] = np.linalg.solve(
                _kernel(self._points[own], self._points[own]) + noise, mean_dbm[own, index] - self._faint_dbm
            )

    def level_dbm(self, places: Floats) -> Floats:
        """[place, sender]: the mean level when the sender is heard."""
        parts = 1 + len(places) * len(self._points) // _MOST_KERNEL_VALUES
        return self._faint_dbm + np.vstack(
            [
                _kernel(some, self._points).astype(np.float32) @ self._coefficients
                for some in np.array_split(places * self._to_spacings, parts)
            ]
        )

    def chance(self, places: Floats) -> Floats:
        """[place, sender]: of being heard in one scan. It is averaged more widely where points are sparse."""
        ranks = range(1, min(_NEIGHBOURS_FOR_HEARING, len(self._points)) + 1)
        distance, nearest = KDTree(self._points).query(places * self._to_spacings, ranks)
        third_nearest = distance[:, :3].max(axis=1, keepdims=True)
        weight = np.exp(-distance / (_HEARING_LENGTH * np.maximum(third_nearest, 1)))
        weight = (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)
        chance = np.zeros((len(places), self._share_heard.shape[1]), np.float32)
        for rank in range(len(ranks)):
            chance += weight[:, [rank]] * self._share_heard[nearest[:, rank]]
        return chance


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(-cdist(first, second) / _LEVEL_LENGTH)
