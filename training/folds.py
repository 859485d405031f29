"""Cross-validation that never splits a point, nor a day where days matter."""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Flags
from training.survey.routes import Routes
from training.survey.visits import Visits

_FOLDS = 4
_ENOUGH_HELD_OUT_POINTS = 200
# With fewer revisited points than this there is no map to speak of: the task is to recognise those spots.
_FEWEST_POINTS_FOR_A_MAP = 20
_LEG_M = 3.0  # a long walk may hold many passes, so it is held out in legs of this length


@dataclass(frozen=True)
class Fold:
    learn: Flags  # [visit]
    test: Flags
    passes: Flags | None = None  # [window of the repeated routes]: tested on in place of visits, if given

    def visits_to_learn(self, visits: Visits) -> Visits:
        if visits.routes and self.passes is not None:
            visits = replace(visits, routes=visits.routes[~self.passes])
        return visits[self.learn]


def fold_of_passes(visits: Visits, rng: np.random.Generator) -> list[Fold]:
    """One fold that holds out some passes along repeated routes; none if no route would then repeat."""
    if not (routes := visits.routes):
        return []
    passes = _some_passes(routes, rng)
    # The radio map must not see those passes either, so a visit that lies mostly on them goes too.
    held, kept = (np.bincount(routes.visit[some], minlength=len(visits)) for some in (passes, ~passes))
    learn = held <= kept
    if (routes[~passes].other_passes < 0).all() or len(np.unique(visits.point[learn])) < 2:
        return []
    return [Fold(learn, ~learn, passes)]


def _some_passes(routes: Routes, rng: np.random.Generator) -> Flags:
    """[window]: random legs of the walks, up to a quarter of all, that do not repeat one another."""
    legs = np.column_stack([routes.walk, routes.along_m // _LEG_M])
    leg = np.unique(legs, axis=0, return_inverse=True)[1].ravel()
    held = np.zeros(len(routes), bool)
    for number in rng.permutation(leg.max() + 1):
        others = routes.other_passes[leg == number]
        repeats_one = (held[others] & (others >= 0)).any(axis=1).mean() > 0.5
        if not repeats_one and held.mean() < 1 / _FOLDS:
            held[leg == number] = True
    return held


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
