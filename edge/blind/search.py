"""Solutions to a block that nothing is known about, the cheapest first."""

from collections.abc import Iterator

import numpy as np

from edge.arrays import Complexes, Floats
from edge.blind.delay_windows import DelayAxis
from edge.blind.labelling import delay_extent, interpolate, label
from edge.blind.mixture import LEAST_NOISE
from edge.blind.refinement import Observation, Refiner, Solution
from edge.blind.subcarrier_fits import Fits, best_of, climb, moment_starts

_FEW_SYMBOLS = 64


def prior(axis: DelayAxis, centre: float, reach: float) -> Complexes:
    """A covariance of unit power: most of it within `reach` samples of the centre, and a little further out."""
    return 0.995 * axis.covariance(centre - reach, centre + reach) + 0.005 * axis.covariance(
        centre - 1.5 * reach - 1, centre + 1.5 * reach + 1
    )


class Search:
    def __init__(self, refiner: Refiner, observation: Observation) -> None:
        self._refiner, self._observation = refiner, observation
        self._mixture, self._axis = refiner.mixture, refiner.axis
        self._power = observation.table[:, 2].mean(axis=1)

    def solutions(self) -> Iterator[Solution]:
        fits = self._quick_fits()
        variances = self._variances(fits)
        centre, spread = delay_extent(fits.channels, self._axis)
        priors = np.array([prior(self._axis, centre, 2 * spread + 1) * 0.5] * self._mixture.transmitters)
        yield self._settle(fits, self._labelled(fits, variances, priors, 24)[0])

    def _quick_fits(self) -> Fits:
        table = self._observation.table
        starts = moment_starts(self._mixture, self._observation.received, (0.4, -0.4))
        noise = 0.05 * self._power + self._observation.prefix_noise
        fits = best_of(self._mixture, table[..., :_FEW_SYMBOLS], starts, noise, 4)
        return climb(self._mixture, table, fits.channels, fits.noise, 2)

    def _variances(self, fits: Fits) -> Floats:
        noise = max(float(np.median(fits.noise)), LEAST_NOISE)
        table = self._observation.table
        variances = self._mixture.variances(table, fits.channels, np.maximum(fits.noise, noise))
        excess = np.maximum(fits.noise - noise * (1 + 3 / np.sqrt(table.shape[2])), 0)
        weakest = np.min(np.abs(fits.channels) ** 2, axis=1)
        common = 2 * variances.max(axis=1) + 3 * excess + noise * np.exp(-weakest / noise) + 1e-4
        return np.repeat(common[:, None], self._mixture.transmitters, axis=1)

    def _labelled(
        self, fits: Fits, variances: Floats, priors: Complexes, beam: int
    ) -> tuple[Complexes, float]:
        clarity = np.min(np.abs(fits.channels) ** 2 / variances, axis=1)
        known = np.flatnonzero(clarity >= min(4, np.median(clarity)))
        start = np.convolve(np.log(clarity[known] + 1e-9), np.ones(5), "same").argmax()
        order = np.concatenate([known[start:], known[:start][::-1]])
        labelled, cost = label(fits.channels, variances, priors, order, beam)
        return interpolate(labelled, variances, priors, order), cost

    def _settle(self, fits: Fits, channels: Complexes) -> Solution:
        return self._refiner.settle(self._observation, channels, float(np.median(fits.noise)) * 1.5)
