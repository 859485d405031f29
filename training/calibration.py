"""What a network's spread and misfit are worth, measured where it had not been."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.estimator import Estimates, Estimator
from edge.model.manifest import Calibration
from training.survey.visits import RUN_PACKETS, Visits

RADIUS_COVERAGE = 0.9
_FALSE_ALARMS = 0.03
_MOST_VISITS = 600
_RUNS = np.flatnonzero(RUN_PACKETS >= 2)[::2]  # windows of 2 to 10 packets


@dataclass(frozen=True)
class Trial:
    estimates: Estimates
    true_xy: Floats  # [window, 2]

    @property
    def errors_m(self) -> Floats:
        return np.linalg.norm(self.estimates.xy - self.true_xy, axis=1)


def try_on(estimator: Estimator, visits: Visits) -> Trial | None:
    """Locate real windows of these visits; None if no window can be answered."""
    some = np.arange(len(visits))[:: -(-len(visits) // _MOST_VISITS)]
    visit = some.repeat(len(_RUNS))
    moments = visits.windows(visit, np.tile(_RUNS, len(some)))
    answerable = estimator.front_end.answerable(moments)
    return Trial(estimator(moments[answerable]), visits.xy[visit[answerable]]) if answerable.any() else None


def calibrate(trials: list[Trial]) -> Calibration:
    ratios = [trial.errors_m / trial.estimates.spread_m for trial in trials]
    return Calibration(
        # Never below 1: a few lucky windows must not make the radius smaller than the network's own doubt.
        radius_per_spread=max(1.0, float(np.quantile(np.concatenate(ratios), RADIUS_COVERAGE))),
        unfamiliar_misfit=float(
            np.quantile(np.concatenate([t.estimates.misfit for t in trials]), 1 - _FALSE_ALARMS)
        ),
    )
