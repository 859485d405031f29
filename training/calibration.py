"""Calibrates a fix's radius and the thresholds for `unfamiliar`, on visits that were held out of training."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from edge.arrays import Flags, Floats, Indices
from edge.features.moments import Moments
from edge.model.manifest import GAUSSIAN_RADIUS_PER_SPREAD, Calibration
from edge.pipeline import Estimator
from training.examples.levels import by_other_devices
from training.survey.scans import levels_of_visits, with_levels
from training.survey.visits import RUN_PACKETS, Visits

RADIUS_COVERAGE = 0.9
_FALSE_ALARMS_NOVELTY = 0.01
_MOST_WINDOWS = 3000
_FLOORS_APART_M = 1e4  # so that a point's nearest neighbour is on its own floor
_RUNS = np.flatnonzero(RUN_PACKETS >= 2)[::2]  # windows of 2 to 10 packets


@dataclass(frozen=True)
class FoldResult:
    """A network's answers on real windows. Each array is [window], unless it says otherwise."""

    xy: Floats  # [window, 2]
    spread_m: Floats
    novelty: Floats
    off_map: Floats
    true_xy: Floats  # [window, 2]
    floor_right: Flags
    true_floor: Indices
    windows: Moments  # [window, link]

    @property
    def errors_m(self) -> Floats:
        return np.linalg.norm(self.xy - self.true_xy, axis=1)


def locate_visits(estimator: Estimator, visits: Visits, runs: Indices = _RUNS) -> FoldResult | None:
    """Locate real windows of these visits; None if no window can be answered."""
    some = np.arange(len(visits))[:: -(-len(visits) * len(runs) // _MOST_WINDOWS)]
    visit = some.repeat(len(runs))
    moments = visits.windows(visit, np.tile(runs, len(some)))
    return locate_windows(estimator, moments, visits.xy[visit], visits.floor[visit])


def locate_windows(
    estimator: Estimator, moments: Moments, true_xy: Floats, true_floor: Indices
) -> FoldResult | None:
    """None if none of the windows [window, link] can be answered."""
    answerable = estimator.answerable(moments)
    if not answerable.any():
        return None
    moments, true_xy, true_floor = moments[answerable], true_xy[answerable], true_floor[answerable]
    x_m, y_m, spread_m, novelty, off_map, _, floor, _ = np.array(estimator(moments)).T
    xy = np.column_stack([x_m, y_m])
    return FoldResult(xy, spread_m, novelty, off_map, true_xy, floor == true_floor, true_floor, moments)


def locate_scans(
    estimator: Estimator, scans: Visits, rng: np.random.Generator, *, of_tags: bool
) -> FoldResult | None:
    """As `locate_visits`, for levels alone. `novelty` and `off_map` also hold those of other devices' scans.

    A survey is usually made with one phone or tag. Thresholds for that one alone would call others unfamiliar.
    """
    varied = with_levels(scans, by_other_devices(levels_of_visits(scans), rng, of_tags=of_tags))
    own, others = (locate_visits(estimator, each, runs=np.array([0])) for each in (scans, varied))
    if not (own and others):
        return None
    return replace(
        own, novelty=np.append(own.novelty, others.novelty), off_map=np.append(own.off_map, others.off_map)
    )


def calibrate(
    results: list[FoldResult], most_novelty: float | None, false_alarms_off_map: float
) -> Calibration:
    """most_novelty: a fixed threshold, in place of the measured one."""

    def quantile(values: list[Floats], share: float) -> float:
        return float(np.quantile(np.concatenate(values), share))

    ratio = quantile([result.errors_m / result.spread_m for result in results], RADIUS_COVERAGE)
    off_map = quantile([result.off_map for result in results], 1 - false_alarms_off_map)
    return Calibration(
        # Held-out windows may widen the radius but not narrow it: they were recorded within days of the survey,
        # and the model will be used for months.
        radius_per_spread=max(GAUSSIAN_RADIUS_PER_SPREAD, ratio),
        shared_error=shared_error(results),
        usual_off_map_chance=expit(quantile([result.off_map for result in results], 0.5)),
        most_novelty=most_novelty
        or quantile([result.novelty for result in results], 1 - _FALSE_ALARMS_NOVELTY),
        most_off_map=max(0.0, off_map),  # never while the surveyed floor is the likelier
    )


def shared_error(results: list[FoldResult]) -> float:
    """The share of a window's squared error that the nearest other held-out point has too, from 0 to 1.

    A track that passes both points averages out the rest of the error, but not this part.
    """
    errors = np.concatenate([(result.xy - result.true_xy) / result.spread_m[:, None] for result in results])
    places = np.concatenate(
        [np.column_stack([result.true_xy, result.true_floor * _FLOORS_APART_M]) for result in results]
    )
    points, point = np.unique(places, axis=0, return_inverse=True)
    if len(points) < 2 or not errors.any():
        return 1.0
    point = point.ravel()
    mean_errors = np.column_stack([np.bincount(point, axis) / np.bincount(point) for axis in errors.T])
    neighbour = KDTree(points).query(points, k=2)[1][:, 1]
    return float(np.clip(np.sum(errors * mean_errors[neighbour[point]]) / np.sum(errors**2), 0, 1))
