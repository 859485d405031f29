import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from edge.inference.belief import belief_from, estimates_from
from edge.model.grid import Grid


@pytest.mark.parametrize(("origin", "downstairs_m"), [((0, 0), 0), ((5e5, 6e6), 0), ((0, 0), 5e5)])
def test_the_answer_has_the_least_expected_distance_on_the_likelier_floor(origin, downstairs_m):
    grid = np.mgrid[:40, :30].reshape(2, -1).T * 0.5
    near = [-np.square(grid - place).sum(axis=1) / 4 for place in ((5, 5), (8, 7))]
    upstairs = np.logaddexp(near[0], near[1] - 1)
    logits = np.array([[*near[1] - 2, *upstairs, 0.5]], np.float32)
    cells = Grid(np.vstack([grid + downstairs_m, grid]) + origin, np.repeat([0, 3], len(grid)), 0.5)
    (estimate,) = estimates_from(belief_from(logits, cells), np.zeros(1), cells)

    best = minimize(
        lambda xy: softmax(upstairs) @ np.sqrt(np.square(grid - xy).sum(axis=1) + 0.25 / 6), (6, 6)
    )
    assert np.subtract((estimate.x_m, estimate.y_m), origin) == pytest.approx(best.x, abs=0.05)
    assert estimate.spread_m == pytest.approx(best.fun, rel=0.01)
    chances = softmax(logits[0].astype(float))
    assert estimate.floor == 3
    assert estimate.floor_chance == pytest.approx(chances[len(grid) : -1].sum() / chances[:-1].sum())
    assert estimate.off_map == pytest.approx(np.log(chances[-1] / chances[:-1].sum()))
    assert grid[estimate.cell - len(grid)] == pytest.approx(best.x, abs=0.3)
