import numpy as np
import pytest

from training.calibration import FoldResult, shared_error

POINTS = np.mgrid[:30, :30].reshape(2, -1).T.astype(float)


def held_out(errors, floor=0):
    ones = np.ones(len(POINTS))
    return FoldResult(POINTS + errors, ones, ones, ones, POINTS, ones > 0, np.full(len(POINTS), floor), None)


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_it_is_the_part_of_the_squared_error_that_neighbours_have_in_common(share):
    own = np.random.default_rng(0).normal(0, np.sqrt((1 - share) / 2), POINTS.shape)
    # Two windows at each point repeat its own error, which must not pass for a shared one.
    results = [held_out(own + np.array([np.sqrt(share), 0]))] * 2
    assert shared_error(results) == pytest.approx(share, abs=0.06)


def test_a_point_on_another_floor_is_no_neighbour():
    assert shared_error([held_out([1, 0]), held_out([-1, 0], floor=1)]) == 1
