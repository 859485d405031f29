"""From the network's logits to a belief over the grid's cells, and from that to one position."""

from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.grid import Grid

_MEDIAN_STEPS = 4


class Belief(NamedTuple):
    """Where the target is, for each window."""

    floor: Indices  # [window]: the likeliest, as an index into the grid's floors
    floor_chance: Floats  # [window]
    chances: Floats  # [window, cell], given that floor
    off_map: Floats  # [window]: log odds of being outside the surveyed area


class Estimate(NamedTuple):
    x_m: float
    y_m: float
    spread_m: float  # the error that the network expects of this position
    novelty: float  # larger is less like the survey
    off_map: float  # log odds
    cell: int  # the nearest
    floor: int
    floor_chance: float


def belief_from(logits: Floats, grid: Grid) -> Belief:
    """logits: [window, cell + 1]. The last stands for being off the map."""
    odds = np.exp(logits[:, :-1], dtype=np.float64)
    on_floors = odds @ grid.cells_of_floor.T
    floor, on_floor, on_map = on_floors.argmax(axis=1), on_floors.max(axis=1), on_floors.sum(axis=1)
    chances = odds * grid.cells_of_floor[floor] / on_floor[:, None]
    return Belief(floor, on_floor / on_map, chances, logits[:, -1] - np.log(on_map))


def estimates_from(belief: Belief, novelty: Floats, grid: Grid) -> list[Estimate]:
    xy, distance_m = _spatial_median(belief.chances, grid)
    spread_m = (belief.chances * distance_m).sum(axis=1)
    cell = (grid.cells_of_floor[belief.floor] / distance_m).argmax(axis=1)
    columns = (*xy.T, spread_m, novelty, belief.off_map, cell, grid.cell_floor[cell], belief.floor_chance)
    return list(map(Estimate, *(column.tolist() for column in columns)))


def _spatial_median(chances: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """The position [window, 2] with the least expected distance to the truth, and its distances [window, cell].

    Unlike the mean, it does not fall between two likely places. Weiszfeld's iteration finds it.
    """
    x, y = grid.cells.T
    within_cell = grid.cell_m**2 / 6  # the mean squared distance from a cell's centre to its area
    xy = chances @ grid.cells
    for _ in range(_MEDIAN_STEPS):
        distance_m = np.sqrt(np.square(x - xy[:, :1]) + np.square(y - xy[:, 1:]) + within_cell)
        weights = chances / distance_m
        xy = weights @ grid.cells / weights.sum(axis=1, keepdims=True)
    return xy, distance_m
