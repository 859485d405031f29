"""From the network's logits to a belief over the grid's cells, and from that to one position."""

import math
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.grid import Grid

_MEDIAN_STEPS = 4
# On a larger grid, the median's steps skip the cells with under this share of the likeliest one's odds.
_MOST_CELLS_TO_USE_ALL, _NEGLIGIBLE_ODDS = 4096, math.exp(-12)


class Belief(NamedTuple):
    """Where the target is, for each window. Odds are not normalised."""

    floor: Indices  # [window]: the likeliest, as an index into the grid's floors
    floor_odds: Floats  # [window, floor]
    cell_odds: Floats  # [window, cell]; zero on the other floors
    off_map_logit: Floats  # [window]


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
    odds = np.exp(logits[:, :-1].astype(np.float64))
    floor_odds = odds.dot(grid.cells_of_floor.T)
    floor = floor_odds.argmax(axis=1)
    return Belief(floor, floor_odds, odds * grid.cells_of_floor.take(floor, axis=0), logits[:, -1])


def estimates_from(belief: Belief, novelty: Floats, grid: Grid) -> list[Estimate]:
    median = _spatial_median if len(grid.cells) <= _MOST_CELLS_TO_USE_ALL else _median_of_likely_cells
    xy, distance_m = median(belief.cell_odds, grid)
    nearest = (grid.cells_of_floor.take(belief.floor, axis=0) / distance_m).argmax(axis=1)
    estimates = []
    for window, floor_odds in enumerate(belief.floor_odds.tolist()):
        on_floor, on_map, cell = max(floor_odds), sum(floor_odds), nearest.item(window)
        estimates.append(
            Estimate(
                x_m=xy.item(window, 0),
                y_m=xy.item(window, 1),
                spread_m=float(belief.cell_odds[window].dot(distance_m[window])) / on_floor,
                novelty=novelty.item(window),
                off_map=belief.off_map_logit.item(window) - math.log(on_map),
                cell=cell,
                floor=grid.cell_floor.item(cell),
                floor_chance=on_floor / on_map,
            )
        )
    return estimates


def _median_of_likely_cells(odds: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """As `_spatial_median`, but quicker on a large grid, where nearly all cells carry no belief."""
    likely = (odds > _NEGLIGIBLE_ODDS * odds.max(axis=1, keepdims=True)).any(axis=0).nonzero()[0]
    xy, _ = _spatial_median(odds[:, likely], Grid(grid.cells[likely], grid.cell_floor[likely], grid.cell_m))
    return xy, grid.distances_m(np.column_stack([xy - grid.origin, np.ones(len(xy))]))


def _spatial_median(odds: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """The position [window, 2] with the least expected distance to the truth, and its distances [window, cell].

    Unlike the mean, it leans to the likelier of two places. Weiszfeld's iteration finds it: each step is a
    mean in which near cells weigh more.
    """
    position = grid.mean_position(odds)
    for _ in range(_MEDIAN_STEPS):
        distance_m = grid.distances_m(position)
        position = grid.mean_position(odds / distance_m)
    return position[:, :2] + grid.origin, distance_m
