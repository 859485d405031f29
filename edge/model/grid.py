"""The surveyed part of a site, as square cells. The network gives one logit for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.arrays import Floats, Indices


@dataclass(frozen=True)
class Grid:
    cells: Floats  # [cell, 2], centres in metres
    cell_floor: Indices  # [cell]
    cell_m: float  # the side of a cell

    @cached_property
    def floors(self) -> list[int]:
        return sorted(set(self.cell_floor.tolist()))

    @cached_property
    def cells_of_floor(self) -> Floats:
        """[floor, cell]: 1 where the cell is on that floor, and otherwise 0."""
        return np.equal.outer(self.floors, self.cell_floor).astype(np.float64)

    @cached_property
    def origin(self) -> Floats:
        """[2]. Positions are taken from here, since map coordinates are too large to square."""
        return self.cells.mean(axis=0, dtype=np.float64)

    @cached_property
    def gaussian_terms(self) -> Floats:
        """[5, cell]: 1, x, y and x^2 + y^2 from the origin, of which a Gaussian's log is a sum, and a spare row."""
        x, y, ones = self._homogeneous.T
        return np.array([ones, x, y, x**2 + y**2, 0 * ones])

    def mean_position(self, weights: Floats) -> Floats:
        """The mean of the cells by weights [window, cell], as homogeneous coordinates: rows of x, y, 1."""
        sums = weights.dot(self._homogeneous)
        return sums / sums[:, 2:]

    def distances_m(self, position: Floats) -> Floats:
        """[window, cell]: the root mean square distance from each such position to each cell's area."""
        linear, quadratic = self._distance_terms
        return np.sqrt(position.dot(linear) + np.square(position).dot(quadratic))

    @cached_property
    def _homogeneous(self) -> Floats:
        return np.column_stack([self.cells - self.origin, np.ones(len(self.cells))])

    @cached_property
    def _distance_terms(self) -> tuple[Floats, Floats]:
        """Each [3, cell], from |p - c|^2 = |p|^2 - 2 p.c + |c|^2. A square's area adds a sixth of its side squared."""
        x, y, ones = self._homogeneous.T
        return np.array([-2 * x, -2 * y, x**2 + y**2 + self.cell_m**2 / 6]), np.array([ones, ones, 0 * ones])
