"""Cross-validation that never splits a point, nor a day where days matter."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Flags
from training.survey.visits import Visits

_FOLDS = 4
_ENOUGH_HELD_OUT_POINTS = 200
# With fewer revisited points than this there is no map to speak of: the task is to recognise those spots.
_FEWEST_POINTS_FOR_A_MAP = 20


@dataclass(frozen=True)
class Fold:
    learn: Flags  # [visit]
    test: Flags


def make_folds(visits: Visits, rng: np.random.Generator) -> tuple[list[Fold], str]:
    """The folds, and what they hold out, in words."""
    points, sessions = visits.point.max() + 1, visits.session.max() + 1
    by_day = visits.revisited.mean() > 0.5
    by_point = points >= _FEWEST_POINTS_FOR_A_MAP or not by_day
    point_fold = (rng.permutation(points) % _FOLDS)[visits.point]
    # Runs of consecutive sessions, since neighbouring days are alike.
    day_folds = min(_FOLDS, sessions)
    day_fold = visits.session * day_folds // sessions
    folds, held_out = [], 0
    for index in range(_FOLDS if by_point else day_folds):
        held = ([point_fold == index] if by_point else []) + (
            [day_fold == index % day_folds] if by_day else []
        )
        fold = Fold(~np.any(held, axis=0), np.all(held, axis=0))
        if fold.test.any() and len(np.unique(visits.point[fold.learn])) >= 2:
            folds.append(fold)
            held_out += len(np.unique(visits.point[fold.test]))
        if held_out >= _ENOUGH_HELD_OUT_POINTS:
            break
    return folds, " and ".join(["points"] * int(by_point) + ["sessions"] * int(by_day))
