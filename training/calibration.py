"""What a network's spread and misfit are worth, measured where it had not been."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Flags, Floats
from edge.estimator import Estimates, Estimator
from edge.model.manifest import Calibration
from training.survey.visits import RUN_PACKETS, Visits

RADIUS_COVERAGE = 0.9
# A Gaussian belief holds 90% within this many times its mean distance. Held-out windows may widen the radius but
# not narrow it below that: they are days from the survey, and the model will be used for months.
_GAUSSIAN_RATIO = 1.71
_FALSE_ALARMS_MISFIT, _FALSE_ALARMS_ELSEWHERE = 0.01, 0.03
_MOST_VISITS = 600
_RUNS = np.flatnonzero(RUN_PACKETS >= 2)[::2]  # windows of 2 to 10 packets


@dataclass(frozen=True)
class Trial:
    estimates: Estimates
    true_xy: Floats  # [window, 2]
    floor_right: Flags  # [window]

    @property
    def errors_m(self) -> Floats:
        return np.linalg.norm(self.estimates.xy - self.true_xy, axis=1)


def try_on(estimator: Estimator, visits: Visits) -> Trial | None:
    """Locate real windows of these visits; None if no window can be answered."""
    some = np.arange(len(visits))[:: -(-len(visits) // _MOST_VISITS)]
    visit = some.repeat(len(_RUNS))
    moments = visits.windows(visit, np.tile(_RUNS, len(some)))
    answerable = estimator.front_end.answerable(moments)
    if not answerable.any():
        return None
    estimates, visit = estimator(moments[answerable]), visit[answerable]
    return Trial(estimates, visits.xy[visit], estimates.floor == visits.floor[visit])


def calibrate(trials: list[Trial]) -> Calibration:
    def quantile(values: list[Floats], share: float) -> float:
        return float(np.quantile(np.concatenate(values), share))

    ratio = quantile([trial.errors_m / trial.estimates.spread_m for trial in trials], RADIUS_COVERAGE)
    elsewhere = quantile([trial.estimates.elsewhere for trial in trials], 1 - _FALSE_ALARMS_ELSEWHERE)
    return Calibration(
        radius_per_spread=max(_GAUSSIAN_RATIO, ratio),
        unfamiliar_misfit=quantile([trial.estimates.misfit for trial in trials], 1 - _FALSE_ALARMS_MISFIT),
        unfamiliar_elsewhere=max(0.0, elsewhere),  # never while the surveyed floor is the likelier
    )
