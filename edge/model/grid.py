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
