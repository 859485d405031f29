"""A window's belief, as the evidence that a track takes from it."""

import math

import numpy as np

from edge.arrays import Floats
from edge.fix import Fix
from edge.model.grid import Grid
from edge.tracking.evidence import Evidence

_LEAST_ODDS = math.exp(-7)  # beside the likeliest cell's; the others are left out, for speed
_STRAY_LIKELIHOOD = 1e-6  # of any place at all, beside the likeliest cell's, so that a wild fix moves nothing
_CELL_SCATTER = 0.1  # in square cells: a prediction narrower than this would fall between the cells' centres
_LEAST_VARIANCE = 0.02  # in square cells: left even where one cell has all the belief

Gaussian = tuple[complex, float]  # the mean as x + iy in metres, and the variance along each axis


class Sighting:
    def __init__(self, fix: Fix, cell_odds: Floats, grid: Grid, evidence: Evidence, weight: float) -> None:
        """cell_odds: [cell], the belief. weight: how much of a whole, trusted window this one counts for."""
        self.radius_m, self._cell_m2 = fix.radius_m, grid.cell_m**2
        self.least_scatter_m2 = _CELL_SCATTER * self._cell_m2
        self._origin = complex(*grid.origin.tolist())
        self._position = complex(fix.x_m, fix.y_m) - self._origin
        self._power, self._pull = weight * evidence.belief_power, weight * evidence.pull / fix.radius_m**2
        top = cell_odds.item(cell_odds.argmax())
        likely = (cell_odds > _LEAST_ODDS * top).nonzero()[0]
        self._log_top = math.log(top)
        self._terms = grid.gaussian_terms.take(likely, axis=1)  # [term, cell]: 1, x, y, x^2 + y^2, log odds
        np.log(cell_odds.take(likely), out=self._terms[-1])

    def weigh(self, predictions: list[Gaussian]) -> list[tuple[Gaussian, float]]:
        """Multiply each prediction by this evidence. Gives the product's moments, and the prediction's likelihood.

        The log of each product is a sum of the cells' terms, so that one matrix product gives them all.
        """
        origin, pull, power, cell_m2 = self._origin, self._pull, self._power, self._cell_m2
        toward_fix = 2.0 * pull * self._position
        offset = -pull * abs(self._position) ** 2 - power * self._log_top
        factors: list[float] = []
        for mean, variance in predictions:
            centre, sharpness = mean - origin, 0.5 / variance
            slope = centre / variance + toward_fix
            factors += offset - sharpness * abs(centre) ** 2, slope.real, slope.imag, -sharpness - pull, power
        weights = np.exp(np.array(factors).reshape(len(predictions), -1).dot(self._terms))
        results = []
        for (mean, variance), (total, x, y, square, _) in zip(
            predictions, weights.dot(self._terms.T).tolist(), strict=True
        ):
            centre, cells = mean - origin, math.tau * variance / cell_m2  # that the prediction covers
            stray = _STRAY_LIKELIHOOD * cells
            total += stray
            found = (complex(x, y) + stray * centre) / total
            mean_square = (square + stray * (abs(centre) ** 2 + 2.0 * variance)) / total
            left = (mean_square - abs(found) ** 2) / 2.0 + _LEAST_VARIANCE * cell_m2
            results.append(((found + origin, left), total / cells))
        return results
