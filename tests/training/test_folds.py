import numpy as np
import pytest

from training.folds import make_folds
from training.survey.visits import Visits


@pytest.mark.parametrize(
    ("points", "days", "held_out"), [(40, 1, "points"), (8, 6, "sessions"), (40, 3, "points and sessions")]
)
def test_what_is_held_out_is_never_learnt(points, days, held_out):
    session, point = np.indices((days, points)).reshape(2, -1)
    folds, description = make_folds(
        Visits((), [], point, session, np.zeros((len(point), 2)), 0 * point, 1 + 0 * point),
        np.random.default_rng(0),
    )
    assert (description, len(folds)) == (held_out, 4)
    for fold in folds:
        assert set(point[fold.learn]).isdisjoint(point[fold.test]) == ("points" in held_out)
        assert set(session[fold.learn]).isdisjoint(session[fold.test]) == ("sessions" in held_out)
