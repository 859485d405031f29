import numpy as np
import pytest
from scipy.spatial.distance import cdist

from training.grid import lay_out_grid

MAX_CELLS = 4096
GRID = np.indices((12, 12)).reshape(2, -1).T.astype(float)


def one_floor(points):
    return lay_out_grid(points, np.zeros(len(points), int), MAX_CELLS)


def test_a_skipped_point_is_covered_but_an_unsurveyed_room_is_not():
    surveyed = GRID[~((GRID > 6).all(axis=1) | (GRID == 3).all(axis=1))]
    skipped, room = cdist([(3, 3), (9.5, 9.5)], one_floor(surveyed).cells).min(axis=1)
    assert skipped < 0.3
    assert room > 2


def test_a_corridor_of_single_points_has_no_gaps():
    cells = one_floor(np.column_stack([np.arange(0, 40, 2.0), np.zeros(20)])).cells
    assert cdist(np.column_stack([np.linspace(0, 38, 200), np.zeros(200)]), cells).min(axis=1).max() < 0.5


@pytest.mark.slow
def test_a_large_floor_gets_larger_cells_and_a_far_point_costs_nothing():
    points = np.vstack([np.indices((80, 40)).reshape(2, -1).T, [(1e6, 1e6)]])
    assert MAX_CELLS / 2 < len(one_floor(points).cells) <= MAX_CELLS
