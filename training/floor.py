"""The surveyed part of a floor, as a list of cells."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats

MAX_CELLS = 4096
_CELLS_PER_SPACING = 2.5
_BRIDGED_SPACINGS = (
    2.3  # the space between points this close is surveyed too, so one skipped point is no hole
)
_MARGIN_SPACINGS = 0.45
_NEAREST_SPACINGS, _FARTHEST_SPACINGS = 0.6, 6.0  # of unsurveyed places from the cells
_NEIGHBOURS = 16


@dataclass(frozen=True)
class Floor:
    cells: Floats  # [cell, 2], centres in metres
    cell_m: float
    spacing_m: float  # the usual distance between surveyed points


def lay_out_floor(points: Floats) -> Floor:
    """points: [point, 2], at least two and all different."""
    distance, neighbour = KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))
    # The second neighbour, so that points surveyed in close pairs do not pass for a fine grid.
    local_m = distance[:, min(2, len(points) - 1)]
    spacing_m = float(np.median(local_m))
    local_m = np.clip(local_m, spacing_m, 3 * spacing_m)
    first, column = np.nonzero(
        distance <= _BRIDGED_SPACINGS * np.minimum(local_m[:, None], local_m[neighbour])
    )
    along = np.linspace(0, 1, 13)[:, None, None]
    seeds = (along * points[first] + (1 - along) * points[neighbour[first, column]]).reshape(-1, 2)
    tree = KDTree(seeds)
    cell_m = spacing_m / _CELLS_PER_SPACING
    while (
        len(cells := _cells_near(seeds, tree, cell_m, max(_MARGIN_SPACINGS * spacing_m, 0.75 * cell_m)))
        > MAX_CELLS
    ):
        cell_m *= 1.02 * np.sqrt(len(cells) / MAX_CELLS)
    return Floor(cells, float(cell_m), spacing_m)


def unsurveyed_places(floor: Floor, rng: np.random.Generator) -> Floats:
    """[place, 2] clearly off the surveyed floor, yet near it: mostly skipped rooms, and some outside its walls."""
    tries = 8 * len(floor.cells)
    turns = rng.uniform(0, 2 * np.pi, tries)
    steps = rng.uniform(0, _FARTHEST_SPACINGS * floor.spacing_m, (tries, 1)) * np.column_stack(
        [np.cos(turns), np.sin(turns)]
    )
    places = rng.choice(floor.cells, tries) + steps
    places = places[KDTree(floor.cells).query(places)[0] > _NEAREST_SPACINGS * floor.spacing_m]
    within = ((places > floor.cells.min(axis=0)) & (places < floor.cells.max(axis=0))).all(axis=1)
    return np.vstack([places, places[within].repeat(3, axis=0)])[:: 1 + len(floor.cells) // 2000]


def _cells_near(seeds: Floats, tree: KDTree, cell_m: float, margin_m: float) -> Floats:
    # Grown from the seeds and not cut from their bounding box, which may be mostly empty.
    corner = seeds.min(axis=0)
    occupied = np.unique(np.rint((seeds - corner) / cell_m), axis=0)
    around = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
    candidates = corner + cell_m * np.unique((occupied[:, None] + around).reshape(-1, 2), axis=0)
    return candidates[tree.query(candidates)[0] <= margin_m]
