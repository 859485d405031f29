"""A window's moments to a position, with no memory of earlier windows."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats, Indices
from edge.frontends.base import FrontEnd, Network
from edge.preprocess.moments import Moments

_MEDIAN_STEPS = 4
_WINDOWS_PER_PASS = 32  # bounds the [window, cell] arrays


@dataclass(frozen=True)
class Estimates:
    """Each [window], in metres where it says so."""

    xy: Floats  # [window, 2]
    spread_m: Floats  # the error that the network expects of this answer
    misfit: Floats
    elsewhere: Floats  # log odds of being off the surveyed floor
    cell: Indices  # the nearest
    floor: Indices
    floor_chance: Floats  # the belief in that floor, among all


class Estimator:
    def __init__(
        self, front_end: FrontEnd, network: Network, cells: Floats, cell_floor: Indices, cell_m: float
    ) -> None:
        self.front_end, self._network = front_end, network
        # Surveys in map coordinates have millions of metres of offset, more than float32 can resolve.
        self._origin = cells.mean(axis=0)
        self._cells = (cells - self._origin).astype(np.float32)
        self._x, self._y = np.ascontiguousarray(self._cells.T)
        self._cell_variance = np.float32(cell_m**2 / 6)
        self._floors = np.unique(cell_floor)
        self._cells_of_floor = (self._floors[:, None] == cell_floor).astype(np.float32)

    def __call__(self, moments: Moments) -> Estimates:
        """moments: [window, link], at least one window and all answerable."""
        starts = range(0, len(moments.count), _WINDOWS_PER_PASS)
        passes = [self._estimate(moments[start : start + _WINDOWS_PER_PASS]) for start in starts]
        return Estimates(*(passes[0] if len(passes) == 1 else map(np.concatenate, zip(*passes, strict=True))))

    def _estimate(self, moments: Moments) -> tuple[Floats, Floats, Floats, Floats, Indices, Indices, Floats]:
        reading = self.front_end.read(moments, self._network)
        likeliest = reading.logits[:, :-1].max(axis=1, keepdims=True)
        belief = np.exp(reading.logits[:, :-1] - likeliest)
        total = belief.sum(axis=1, keepdims=True)
        on_floor = belief @ self._cells_of_floor.T
        floor, within = on_floor.argmax(axis=1), on_floor.max(axis=1, keepdims=True)
        own_cells = self._cells_of_floor[floor]
        belief *= own_cells / within
        elsewhere = reading.logits[:, -1] - (likeliest + np.log(total))[:, 0]
        # The spatial median has the least expected distance to the truth; unlike the mean, it does not fall
        # between two likely places. Weiszfeld's iteration finds it.
        xy = belief @ self._cells
        for _ in range(_MEDIAN_STEPS):
            distance = self._distances(xy)
            weight = belief / distance
            xy = (weight @ self._cells) / weight.sum(axis=1, keepdims=True)
        return (
            xy + self._origin,
            (belief * distance).sum(axis=1),
            reading.misfit,
            elsewhere,
            (own_cells / distance).argmax(axis=1),
            self._floors[floor],
            (within / total)[:, 0],
        )

    def _distances(self, xy: Floats) -> Floats:
        """[window, cell], root mean square over the cell's area."""
        return np.sqrt(np.square(self._x - xy[:, :1]) + np.square(self._y - xy[:, 1:]) + self._cell_variance)
