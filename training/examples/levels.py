"""Examples for the `levels` front end: scans at any place of the grid, as any device might have made them.

Levels are [scan, sender] in dBm throughout, and NaN where a sender is not heard.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats, Indices
from edge.features.links import Link
from edge.inference.levels import EXPECTED_STEP_DB, SILENT_DBM, LevelsFrontEnd, level_inputs
from training.examples.base import Examples
from training.grid import SurveyGrid, apart_by_floor
from training.radio_map.level_map import LevelMap
from training.survey.scans import levels_of_visits
from training.survey.visits import Visits

_FEWEST_PLACES = 8000
_MOVED_SHARE, _OFF_MAP_SHARE = 0.7, 0.06  # of the examples
_POINTS_TO_MOVE_FROM, _FARTHEST_MOVE_SPACINGS = 4, 3.0
_MOVED_NOISE_DB, _MAP_NOISE_DB = 2.5, (3.0, 6.0)
_USUALLY_HEARD = 0.2  # below this chance, a sender's expected level fades towards silence
_UNHEARD_WEIGHT = 0.05  # of a sender's expected level in the loss, beside 1 if it was heard
# How devices differ: standard deviations of their offset, and of their gain about a pivot.
_OFFSET_DB, _GAIN, _PIVOT_DBM = 4.0, 0.1, -75.0
_TAG_OFFSET_DB = 8.0  # tags differ more than phones do, in their power and in how they are carried
_DEAF_SHARE, _DEAF_BELOW_DBM, _KEENEST_DBM = 0.4, (-95.0, -80.0), -105.0
_MOST_DROPPED = 0.5  # share of a scan's senders
_STRAY_SHARE, _STRAY_DBM, _SENDERS_FOR_STRAYS = 0.5, (-95.0, -65.0), 200
# The site as it is heard from far outside.
_OUTSIDE_NOISE_DB, _OUTSIDE_LOUDEST_DBM, _OUTSIDE_DEAF_BELOW_DBM = 6.0, (-92.0, -82.0), (-98.0, -93.0)


class LevelExamples:
    @staticmethod
    def choose_links(heard: Sequence[Link]) -> list[Link]:
        return list(heard)

    @staticmethod
    def kept_moments(link: Link) -> int:
        return 1

    def __init__(
        self, visits: Visits, grid: SurveyGrid, rng: np.random.Generator, *, of_tags: bool = False
    ) -> None:
        """visits: one for each scan. of_tags: whether the links are boards that heard a tag."""
        self.front_end, self._rng, self._of_tags = LevelsFrontEnd(visits.links, {}), rng, of_tags
        self._scans = levels_of_visits(visits)
        cell = np.arange(len(grid.cells)).repeat(-(-_FEWEST_PLACES // len(grid.cells)))
        self._xy = grid.cells[cell] + grid.cell_m * rng.uniform(-0.5, 0.5, (len(cell), 2))
        self._floor = grid.cell_floor[cell]
        places = np.column_stack([self._xy, self._floor])
        points = np.column_stack([visits.points_xy, visits.points_floor])
        level_map = LevelMap(self._scans, visits.point, points, grid.spacing_m)
        self._level_dbm, self._chance = level_map.level_dbm(places), level_map.chance(places)
        self._level_at_point_dbm = level_map.level_dbm(points)
        distance_m, near = KDTree(apart_by_floor(visits.points_xy, visits.points_floor)).query(
            apart_by_floor(self._xy, self._floor), _POINTS_TO_MOVE_FROM
        )
        self._near_points = np.where(distance_m > _FARTHEST_MOVE_SPACINGS * grid.spacing_m, near[:, :1], near)
        self._scans_by_point = np.argsort(visits.point, kind="stable")
        self._scans_at_point = np.bincount(visits.point)
        self._first_scan = np.cumsum(self._scans_at_point) - self._scans_at_point

    def draw(self, count: int) -> Examples:
        place = self._rng.integers(len(self._xy), size=count)
        levels = by_other_devices(self._scans_at(place), self._rng, of_tags=self._of_tags)
        off_map = self._rng.random(count) < _OFF_MAP_SHARE
        levels[off_map] = _from_elsewhere(levels[off_map], self._rng)
        presence = np.minimum(self._chance[place] / _USUALLY_HEARD, 1)
        expected = presence * (self._level_dbm[place] - SILENT_DBM) / EXPECTED_STEP_DB
        weight = np.where(np.isnan(levels), np.float32(_UNHEARD_WEIGHT), np.float32(1))
        weight *= ~off_map[:, None] / weight.mean(axis=1, keepdims=True)
        targets, weights = {"expected": expected}, {"expected": weight}
        return Examples(level_inputs(levels), self._xy[place], self._floor[place], off_map, targets, weights)

    def _scans_at(self, place: Indices) -> Floats:
        """Most are real scans from nearby, moved here along the map's slope. The others are drawn from the map."""
        rng, levels = self._rng, self._level_dbm[place]
        moved = rng.random(len(place)) < _MOVED_SHARE
        point = self._near_points[place[moved], rng.integers(_POINTS_TO_MOVE_FROM, size=moved.sum())]
        real = self._scans_by_point[self._first_scan[point] + rng.integers(self._scans_at_point[point])]
        levels[moved] += self._scans[real] - self._level_at_point_dbm[point]
        chance = self._chance[place[~moved]]
        luck = chance / (rng.random(chance.shape, np.float32) + 1e-9)
        heard = (luck > 1) | (luck == luck.max(axis=1, keepdims=True))  # the luckiest is always heard
        levels[~moved] = np.where(heard, levels[~moved], np.nan)
        noise_db = np.where(moved, _MOVED_NOISE_DB, rng.uniform(*_MAP_NOISE_DB, len(place)))
        scan, sender = np.nonzero(~np.isnan(levels))
        levels[scan, sender] += noise_db[scan] * rng.normal(size=len(scan))
        return levels


def by_other_devices(levels: Floats, rng: np.random.Generator, *, of_tags: bool) -> Floats:
    """Each scan as another device would make it on another day. It still hears at least one sender.

    The device has its own gain, offset and sensitivity. Some senders have gone, and one may be heard astray.
    """
    count, senders = len(levels), levels.shape[1]
    scan, sender = np.nonzero(~np.isnan(levels))
    gain = rng.normal(1, _GAIN, count)
    offset_db = rng.normal(0, _TAG_OFFSET_DB if of_tags else _OFFSET_DB, count)
    level_dbm = _PIVOT_DBM + (levels[scan, sender] - _PIVOT_DBM) * gain[scan] + offset_db[scan]
    least_dbm = np.where(rng.random(count) < _DEAF_SHARE, rng.uniform(*_DEAF_BELOW_DBM, count), _KEENEST_DBM)
    dropped_share = _MOST_DROPPED * rng.random(count) * rng.random(count)
    kept = (level_dbm > least_dbm[scan]) & (rng.random(len(scan)) > dropped_share[scan])
    kept |= (np.bincount(scan, kept, count) == 0)[scan]
    varied = levels.copy()
    varied[scan, sender] = np.where(kept, level_dbm, np.nan)
    strays = np.flatnonzero(rng.random(count) < _STRAY_SHARE * min(1, senders / _SENDERS_FOR_STRAYS))
    varied[strays, rng.integers(senders, size=len(strays))] = rng.uniform(*_STRAY_DBM, len(strays))
    return varied


def _from_elsewhere(levels: Floats, rng: np.random.Generator) -> Floats:
    """Changes the scans in turn: all senders shuffled; only the heard ones shuffled; the site from far outside."""
    for index, scan in enumerate(levels):
        heard = np.flatnonzero(~np.isnan(scan))
        if index % 3 == 0:
            rng.shuffle(scan)
        elif index % 3 == 1:
            scan[heard] = rng.permutation(scan[heard])
        else:
            scan[heard] += rng.normal(0, _OUTSIDE_NOISE_DB, len(heard))
            scan += rng.uniform(*_OUTSIDE_LOUDEST_DBM) - scan[heard].max()
            scan[scan < rng.uniform(*_OUTSIDE_DEAF_BELOW_DBM)] = np.nan
    return levels
