import numpy as np
import pytest

from training.paper.pair_examples import _blend, _Neighbours, _slid


def test_neighbours_are_the_two_nearest_points_of_the_same_floor():
    x, floor = np.array([0, 1, 1, 2, 9, 0.1]), np.array([0, 0, 0, 0, 0, 1])
    neighbours, rng = _Neighbours(np.column_stack([x, 0 * x]), floor), np.random.default_rng(0)
    found = [set(neighbours.of(np.full(99, visit), rng).tolist()) for visit in (0, 1, 5)]
    assert found == [{1, 2, 3}, {0, 3}, {5}]


def test_sliding_interpolates_and_holds_the_ends():
    rows, steps = np.array([[0.0, 4, 8, 2]] * 2), np.array([[0.25], [-2]])
    assert _slid(rows, steps).tolist() == [[1, 5, 6.5, 2], [0, 0, 0, 4]]


def test_a_blend_pairs_like_channels():
    first = np.random.default_rng(0).normal(size=(50, 2, 400))
    assert _blend(first, first[:, ::-1] + 1, np.full((50, 1, 1), 0.25)) == pytest.approx(first + 0.25)
