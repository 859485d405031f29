"""A window's moments to a position, with no memory of earlier windows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Indices
from edge.features.moments import Moments
from edge.inference.front_end import FrontEnd, Network, Reading, Tensors
from edge.stopwatch import Stopwatch

_MEDIAN_STEPS = 4
_MOST_WINDOWS_A_PASS, _MOST_CELLS_A_PASS = 160, 2**16  # bound the [window, cell] arrays


class Estimate(NamedTuple):
    x_m: float
    y_m: float
    spread_m: float  # the error that the network expects of this answer
    misfit: float
    elsewhere: float  # log odds of being off the surveyed floor
    cell: int  # the nearest
    floor: int
    floor_chance: float  # the belief in that floor, among all


@dataclass(frozen=True)
class Estimates:
    """The fields of many an `Estimate`, each [window]."""

    xy: Floats  # [window, 2]
    spread_m: Floats
    misfit: Floats
    elsewhere: Floats
    cell: Indices
    floor: Indices
    floor_chance: Floats


class Estimator:
    def __init__(
        self, front_end: FrontEnd, network: Network, cells: Floats, cell_floor: Indices, cell_m: float
    ) -> None:
        self.front_end, self._network = front_end, network
        self.stopwatch = Stopwatch()
        # Surveys in map coordinates have millions of metres of offset, too many to square.
        origin = cells.mean(axis=0, dtype=np.float64)
        self._origin_x, self._origin_y = origin.tolist()
        x, y = (cells - origin).T
        # Weights on the cells sum to X, Y, W, X + kW and Y + kW by [cell, sum]. The squares of those five give, by
        # [sum, cell], W^2 times the mean squared distance from their centre (X, Y) / W to each cell's area.
        k = np.hypot(x, y).max() + cell_m  # any would do, but the site's own size keeps the most precision
        squares = x**2 + y**2 + cell_m**2 / 6
        self._to_sums = np.array([x, y, np.ones(len(x)), x + k, y + k]).T
        self._to_squares = np.array([1 + x / k, 1 + y / k, squares + k * (x + y), -x / k, -y / k])
        self._pass_windows = min(_MOST_WINDOWS_A_PASS, -(-_MOST_CELLS_A_PASS // len(cells)))
        self._floors = sorted(set(cell_floor.tolist()))
        self._cells_of_floor = np.equal.outer(self._floors, cell_floor).astype(np.float64)

    def __call__(self, moments: Moments) -> Estimates:
        x_m, y_m, *others = map(np.array, zip(*self.each(moments), strict=True))
        return Estimates(np.column_stack([x_m, y_m]), *others)

    def each(self, moments: Moments) -> list[Estimate]:
        """moments: [window, link], at least one window and all answerable."""
        estimates, windows = [], len(moments.count)
        for start in range(0, windows, self._pass_windows):
            some = moments if windows <= self._pass_windows else moments[start : start + self._pass_windows]
            reading = self.front_end.read(some, self._timed_network)
            self.stopwatch.lap("front_end")
            estimates += self._estimates(reading)
            self.stopwatch.lap("position")
        return estimates

    def _timed_network(self, inputs: Tensors) -> Tensors:
        self.stopwatch.lap("front_end")
        answer = self._network(inputs)
        self.stopwatch.lap("network")
        return answer

    def _estimates(self, reading: Reading) -> list[Estimate]:
        belief = np.exp(reading.logits[:, :-1].astype(np.float64))  # even its square is far within float64
        on_floors = belief.dot(self._cells_of_floor.T).tolist()
        floors = [beliefs.index(max(beliefs)) for beliefs in on_floors]
        own_cells = self._cells_of_floor.take(floors, 0)
        belief *= own_cells
        # The spatial median has the least expected distance to the truth; unlike the mean, it does not fall
        # between two likely places. Weiszfeld's iteration finds it.
        sums = belief.dot(self._to_sums)
        for _ in range(_MEDIAN_STEPS):
            before, distance = sums, np.sqrt((sums * sums).dot(self._to_squares))
            sums = (belief / distance).dot(self._to_sums)
        cells, spreads = (own_cells / distance).argmax(1), (belief * distance).dot(self._to_sums)
        estimates = []
        for window, (x, y, weight, _, _) in enumerate(sums.tolist()):
            within, total = max(on_floors[window]), sum(on_floors[window])
            estimates.append(
                Estimate(
                    self._origin_x + x / weight,
                    self._origin_y + y / weight,
                    spreads.item(window, 2) / before.item(window, 2) / within,
                    reading.misfit[window],
                    reading.logits.item(window, -1) - math.log(total),
                    cells.item(window),
                    self._floors[floors[window]],
                    within / total,
                )
            )
        return estimates
