"""A window's moments to a position, with no memory of earlier windows."""

import math
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats, Indices
from edge.frontends.base import FrontEnd, Network, Reading, Tensors
from edge.preprocess.moments import Moments
from edge.profiling.stopwatch import Stopwatch

_MEDIAN_STEPS = 4
_WINDOWS_PER_PASS = 32  # bounds the [window, cell] arrays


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
        # [term, cell]. Its product with `_terms` of a place is the mean squared distance to each cell's area.
        self._cell_terms = np.array([x, y, np.ones(len(x)), x**2 + y**2 + cell_m**2 / 6])
        self._floors = sorted(set(cell_floor.tolist()))
        self._cells_of_floor = np.equal.outer(self._floors, cell_floor).astype(np.float64)

    def __call__(self, moments: Moments) -> Estimates:
        x_m, y_m, *others = map(np.array, zip(*self.each(moments), strict=True))
        return Estimates(np.column_stack([x_m, y_m]), *others)

    def each(self, moments: Moments) -> list[Estimate]:
        """moments: [window, link], at least one window and all answerable."""
        estimates, windows = [], len(moments.count)
        for start in range(0, windows, _WINDOWS_PER_PASS):
            some = moments if windows <= _WINDOWS_PER_PASS else moments[start : start + _WINDOWS_PER_PASS]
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
        belief = np.exp(reading.logits[:, :-1].astype(np.float64))  # no logit is near float64's limit of 709
        on_floors = belief.dot(self._cells_of_floor.T).tolist()
        floors = [beliefs.index(max(beliefs)) for beliefs in on_floors]
        own_cells = self._cells_of_floor.take(floors, 0)
        belief *= own_cells
        # The spatial median has the least expected distance to the truth; unlike the mean, it does not fall
        # between two likely places. Weiszfeld's iteration finds it.
        sums = belief.dot(self._cell_terms.T).tolist()
        for _ in range(_MEDIAN_STEPS):
            terms = [_terms(x / weight, y / weight) for x, y, weight, _ in sums]
            distance = np.sqrt(np.array(terms).dot(self._cell_terms))
            sums = (belief / distance).dot(self._cell_terms.T).tolist()
        cells, misfits = (own_cells / distance).argmax(1).tolist(), reading.misfit.tolist()
        estimates = []
        for window, (x, y, weight, _) in enumerate(sums):
            within, total = max(on_floors[window]), sum(on_floors[window])
            estimates.append(
                Estimate(
                    self._origin_x + x / weight,
                    self._origin_y + y / weight,
                    sum(map(mul, terms[window], sums[window])) / within,  # belief / distance * distance^2
                    misfits[window],
                    reading.logits.item(window, -1) - math.log(total),
                    cells[window],
                    self._floors[floors[window]],
                    within / total,
                )
            )
        return estimates


def _terms(x: float, y: float) -> tuple[float, float, float, float]:
    return -2 * x, -2 * y, x * x + y * y, 1.0
