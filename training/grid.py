"""Lays a grid of cells over the surveyed part of a site's floors."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats, Indices
from edge.model.grid import Grid

FLOORS_APART_M = 1e6
_CELLS_PER_SPACING = 2.5
# The space between points this close is surveyed too, so one skipped point is no hole.
_BRIDGED_SPACINGS = 2.3
_MARGIN_SPACINGS = 0.45
_NEAREST_SPACINGS, _FARTHEST_SPACINGS = 0.6, 6.0  # of unsurveyed places from the cells
_NEIGHBOURS = 16


@dataclass(frozen=True)
class SurveyGrid(Grid):
    spacing_m: float  # the usual distance between surveyed points


def apart_by_floor(xy: Floats, floor: Indices | int) -> Floats:
    """[..., 3] from xy [..., 2], such that nothing on another floor is near."""
    return np.concatenate([xy, FLOORS_APART_M * np.asarray(floor)[..., None]], axis=-1)


def lay_out_grid(points: Floats, point_floor: Indices, most_cells: int) -> SurveyGrid:
    """points: [point, 2], all different on their floor; some floor has at least two."""
    floors = np.unique(point_floor)
    on_floors = [points[point_floor == floor] for floor in floors]
    found = [KDTree(own).query(own, range(1, min(_NEIGHBOURS + 1, len(own)) + 1)) for own in on_floors]
    # The second neighbour, so that points surveyed in close pairs do not pass for a fine grid.
    local_m = [distance[:, :3].max(axis=1) for distance, _ in found]
    spacing_m = float(np.median([each for own in local_m for each in own if each > 0]))
    trees = [
        KDTree(_bridges(own, distance, neighbour, np.clip(local, spacing_m, 3 * spacing_m)))
        for own, (distance, neighbour), local in zip(on_floors, found, local_m, strict=True)
    ]
    cell_m = spacing_m / _CELLS_PER_SPACING
    while True:
        cells = [
            _cells_near(tree, cell_m, max(_MARGIN_SPACINGS * spacing_m, 0.75 * cell_m)) for tree in trees
        ]
        counts = [len(own) for own in cells]
        if sum(counts) <= most_cells:
            return SurveyGrid(np.vstack(cells), floors.repeat(counts), float(cell_m), spacing_m)
        cell_m *= 1.02 * np.sqrt(sum(counts) / most_cells)


def unsurveyed_places(grid: SurveyGrid, rng: np.random.Generator) -> tuple[Floats, Indices]:
    """[place, 2] clearly off the surveyed floor, yet near it, and the floor [place] of each."""
    numbers = np.unique(grid.cell_floor)
    places = [
        _places_around(grid.cells[grid.cell_floor == number], grid.spacing_m, rng) for number in numbers
    ]
    some = slice(None, None, 1 + len(grid.cells) // 2000)
    return np.vstack(places)[some], numbers.repeat([len(own) for own in places])[some]


def _places_around(cells: Floats, spacing_m: float, rng: np.random.Generator) -> Floats:
    """Places off the grid: mostly in rooms that were skipped, and some outside the walls."""
    tries = 8 * len(cells)
    turns = rng.uniform(0, 2 * np.pi, tries)
    steps = rng.uniform(0, _FARTHEST_SPACINGS * spacing_m, (tries, 1)) * np.column_stack(
        [np.cos(turns), np.sin(turns)]
    )
    places = rng.choice(cells, tries) + steps
    places = places[KDTree(cells).query(places)[0] > _NEAREST_SPACINGS * spacing_m]
    within = ((places > cells.min(axis=0)) & (places < cells.max(axis=0))).all(axis=1)
    return np.vstack([places, places[within].repeat(3, axis=0)])


def _bridges(points: Floats, distance: Floats, neighbour: Indices, local_m: Floats) -> Floats:
    """[place, 2] along the lines between close points. distance and neighbour: [point, nearest]."""
    first, column = np.nonzero(
        distance <= _BRIDGED_SPACINGS * np.minimum(local_m[:, None], local_m[neighbour])
    )
    along = np.linspace(0, 1, 13)[:, None, None]
    return (along * points[first] + (1 - along) * points[neighbour[first, column]]).reshape(-1, 2)


def _cells_near(tree: KDTree, cell_m: float, margin_m: float) -> Floats:
    seeds = tree.data
    # Grown from the seeds and not cut from their bounding box, which may be mostly empty.
    corner = seeds.min(axis=0)
    occupied = np.unique(np.rint((seeds - corner) / cell_m), axis=0)
    around = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
    candidates = corner + cell_m * np.unique((occupied[:, None] + around).reshape(-1, 2), axis=0)
    return candidates[tree.query(candidates)[0] <= margin_m]
