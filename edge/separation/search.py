"""The cold start: solving a block from scratch. Costlier starting points are tried only while in doubt."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.ambiguity import Rivals
from edge.separation.growth import grow, seeds
from edge.separation.labelling import delay_extent, difference, label
from edge.separation.mixture import LEAST_NOISE
from edge.separation.refinement import Observation, Refiner, Solution, smooth
from edge.separation.reliability import LEAST_MARGIN, OTHER_ANSWER, OTHER_WAVEFORM, Doubt, beyond_noise, doubt
from edge.separation.subcarrier_fits import Fits, best_of, moment_starts, run_em

_FEW_SYMBOLS = 40
_NARROW_BEAM, _WIDE_BEAM = 16, 64
_SURE_MARGIN = 1000.0  # nats; slipped solutions have been seen with a quarter of this
_SMALL_CHANGE = 0.002  # of a channel's energy, as when a few subcarriers slip at the band's edge
_NARROWING = 0.82
_HOPELESS = 100.0  # nats behind the best prior, past which narrower ones are not tried
_REPAIRS, _PLACES_PER_REPAIR = 4, 3
_SUSPECT = 5  # subcarriers on each side of a doubtful place


class Search:
    _best: Solution
    _rivals: Rivals  # of the best
    _expected_width: float  # of a window in samples, by how fast the unlabelled channels change

    def __init__(self, refiner: Refiner, observation: Observation) -> None:
        self._refiner, self._observation, self._table = refiner, observation, observation.table
        self._mixture, self._axis = refiner.mixture, refiner.axis
        self._power = observation.table[:, 2].mean(axis=1)

    def run(self) -> tuple[Solution, Doubt | None]:
        """The likeliest solution found, and the reason to doubt it."""
        # Only evidence and channels, since a solution also holds a block's samples.
        found: list[tuple[float, Complexes]] = []
        for channels, noise in self._starts():
            solution = self._refiner.settle(self._observation, channels, noise)
            if not found or solution.evidence > self._best.evidence:
                self._best, self._rivals = solution, self._refiner.rivals(solution)
                reason = doubt(solution)
                if reason in OTHER_WAVEFORM or (reason is None and self._is_sure()):
                    return solution, reason
            found.append((solution.evidence, solution.channels))
        contested = self._rivals.margin(OTHER_ANSWER) < LEAST_MARGIN or any(
            evidence > self._best.evidence - LEAST_MARGIN
            and difference(channels, self._best.channels) > OTHER_ANSWER
            for evidence, channels in found
        )
        return self._best, reason or (Doubt.AMBIGUOUS if contested else None)

    def _is_sure(self) -> bool:
        """Whether to stop searching. Rivals miss a stretch that slips and slips back, but that widens a window."""
        widest = max(window.last - window.first for window in self._best.windows)
        return widest <= 1.2 * self._expected_width + 2 and self._rivals.margin(_SMALL_CHANGE) > _SURE_MARGIN

    def _starts(self) -> Iterator[tuple[Complexes, float]]:
        """Labelled channels, each with the noise to start from. Later ones build on the best so far."""
        dense = self._mixture.transmitters > 1 and len(self._mixture.sent) > 16
        symbols = min(self._observation.symbols, _FEW_SYMBOLS * (4 if dense else 2))
        fits = self._quick_fits(symbols)
        centre, spread = delay_extent(fits.channels, self._axis)
        first, last = centre - 1.5 * spread - 1, centre + 2.8 * spread + 1  # echoes come late
        self._expected_width = last - first
        if dense:
            yield from self._grown(fits, centre)
        alike = np.ones_like(fits.channels) / np.sqrt(self._mixture.transmitters)
        paths = self._axis.paths(first, last)
        channels, _ = _label(fits, self._variances(fits, symbols), paths, alike, _NARROW_BEAM)
        yield channels, fits.median_noise
        noise = max(LEAST_NOISE, min(self._best.noise, self._observation.prefix_noise + 1e-3))
        fits = self._thorough_fits(fits, noise)
        if beyond_noise(fits.median_noise, self._observation):
            return  # no labelling can mend that
        variances = self._variances(fits, self._observation.symbols)
        yield self._narrowest(fits, variances, min(1.2 * (last - first), self._axis.cp + 4)), noise
        for _ in range(0 if dense else _REPAIRS):  # a dense mixture's steps cost too much
            before = self._best
            for channels in self._repairs(fits, variances):
                yield channels, noise
                if self._best.evidence > before.evidence + 5:
                    break
            else:
                return

    def _quick_fits(self, symbols: int) -> Fits:
        starts = moment_starts(self._mixture, self._observation.received, (0,))
        blur = self._power * 0.8 / max(16, len(self._mixture.sent)) + self._observation.prefix_noise
        fits = best_of(self._mixture, self._table[..., : symbols // 2], starts, blur, 4)
        return run_em(self._mixture, self._table[..., :symbols], fits.channels, fits.noise, 2)

    def _thorough_fits(self, fits: Fits, noise: float) -> Fits:
        """Refit each subcarrier on all symbols, from more starts and its neighbours, and then with one noise level."""
        mixture, table, blur = self._mixture, self._table, self._power * 0.2 / len(self._mixture.sent) + noise
        starts = moment_starts(mixture, self._observation.received, (0, 0.5, -0.5))
        fits = best_of(
            mixture, table, np.array([*starts, fits.channels, self._best.channels]), blur, 5, noise
        )
        turn = self._axis.ramp(self._axis.centre(self._best.channels).mean())[:, None]
        beside = np.array([np.roll(fits.channels / turn, shift, axis=0) * turn for shift in (-1, 0, 1)])
        fits = best_of(mixture, table, beside, blur, 5, noise)
        for _ in range(8):
            fits = run_em(mixture, table, fits.channels, np.full(len(table), noise), 1)
        return fits

    def _variances(self, fits: Fits, symbols: int) -> Floats:
        """[subcarrier, transmitter]: the Fisher bound, widened for fades and for fits that leave too much."""
        noise = fits.median_noise
        bound = self._mixture.variances(
            self._table[..., :symbols], fits.channels, np.maximum(fits.noise, noise)
        )
        faded = np.exp(-2 * np.abs(fits.channels) ** 2 / noise)
        excess = np.maximum(fits.noise - noise * (1 + 3 / np.sqrt(symbols)), 0)
        ripple = 3e-4 * self._power + 1e-5  # what a prior of a few paths cannot follow
        return np.minimum(1.5 * bound, 0.2 * noise) + 0.05 * noise * faded + (3 * excess + ripple)[:, None]

    def _grown(self, fits: Fits, centre: float) -> Iterator[tuple[Complexes, float]]:
        rng = np.random.default_rng(0)  # the same samples give the same answer
        least_noise = max(self._observation.prefix_noise, LEAST_NOISE)
        for seed, channels, noise in seeds(self._mixture, self._table, fits, least_noise, rng):
            if beyond_noise(noise, self._observation):
                continue
            for reach in (self._axis.cp / 10, self._axis.cp / 4):
                paths = self._axis.paths(centre - reach, centre + 1.3 * reach)
                if (grown := grow(self._mixture, self._table, seed, channels, noise, paths, rng)) is not None:
                    yield grown, 2 * noise

    def _narrowest(self, fits: Fits, variances: Floats, width: float) -> Complexes:
        """The labelling under the likeliest of ever narrower priors, which leave a slip ever less room."""
        channels = self._best.channels
        tried: list[tuple[Complexes, float]] = []
        while not tried or (width >= 1 and tried[-1][1] < min(cost for _, cost in tried) + _HOPELESS):
            paths = self._axis.paths(*self._axis.fullest(channels, width))
            tried.append(_label(fits, variances, paths, channels, _WIDE_BEAM))
            channels, width = self._axis.within_prefix(tried[-1][0]), np.floor(2 * _NARROWING * width) / 2
        return min(tried, key=lambda each: each[1])[0]

    def _repairs(self, fits: Fits, variances: Floats) -> Iterator[Complexes]:
        """Starts that may undo a slip: with tighter windows, and with the doubtful places distrusted or relabelled."""
        best, rivals = self._best, self._rivals
        tightest = min(best.windows, key=lambda window: len(window.shares))
        yield _label(fits, variances, tightest.paths, best.channels, _WIDE_BEAM)[0]
        width = max(tightest.last - tightest.first - 1, 0)
        paths = self._axis.paths(*self._axis.fullest(best.channels, width))
        yield _label(fits, variances, paths, best.channels, _WIDE_BEAM)[0]
        for cut, rival in islice(rivals.closest(_SMALL_CHANGE, 2 * _SUSPECT), _PLACES_PER_REPAIR):
            distrusted = variances.copy()
            distrusted[max(0, cut - _SUSPECT) : cut + _SUSPECT + 1] += 0.3 * best.noise
            yield _label(fits, distrusted, paths, best.channels, _WIDE_BEAM)[0]
            yield smooth([tightest] * len(best.windows), rival, best.variance)


def _label(
    fits: Fits, variances: Floats, paths: Complexes, like: Complexes, beam: int
) -> tuple[Complexes, float]:
    """Label the fits under a prior of these paths, with each transmitter as strong as in the channels `like`."""
    levels = np.sqrt(np.mean(np.abs(like) ** 2, axis=0) + 1e-6)
    return label(fits.channels, variances, paths * levels[:, None, None], beam)
