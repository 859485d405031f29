"""The entry point of blind separation: blocks of samples in, each transmitter's channel out."""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Complexes, Indices
from edge.separation.acquisition import acquire, take_aligned
from edge.separation.following import carry, follow
from edge.separation.labelling import difference, nearest_labelling
from edge.separation.ofdm import mean_power
from edge.separation.refinement import Observation, Refiner, Solution
from edge.separation.reliability import OTHER_ANSWER, Doubt, looks_modulated
from edge.separation.roots import fourth_root, moment_roots, sort_roots
from edge.separation.search import Search
from edge.separation.waveform import Waveform

_REVIEW_EVERY = 16  # blocks


@dataclass(frozen=True)
class Separation:
    """One block's answer, at the received scale."""

    channels: Complexes  # [transmitter, subcarrier]; zero where no signal was found
    doubt: Doubt | None  # why the channels may be wrong
    received: Complexes  # [symbol, subcarrier], synchronised; a segment's end may cost the last symbol
    noise_power: float  # on a subcarrier
    offset_bins: float  # the carrier offset, in subcarrier spacings

    @property
    def reliable(self) -> bool:
        return self.doubt is None


class Separator:
    """Each block starts from the last reliable answer, and keeps its transmitters' order.

    `aligned`: each block starts on a symbol, and has no carrier offset or drift.
    """

    def __init__(self, waveform: Waveform, *, aligned: bool = False) -> None:
        self._waveform, self._synchronise = waveform, take_aligned if aligned else acquire
        self._refiner = Refiner(waveform, drifts=not aligned)
        self._last: Solution | None = None
        self._followed = 0

    def forget(self) -> None:
        """Treat the next block as a first one."""
        self._last = None

    def separate(self, samples: Complexes) -> Separation:
        """Separate one block by maximum likelihood. samples: complex64, with up to one symbol's samples to spare."""
        nothing = np.zeros((self._waveform.transmitters, len(self._refiner.axis.bins)), complex)
        if not 1e-20 < mean_power(samples) < 1e20:
            return Separation(nothing, Doubt.UNUSABLE, nothing[:0], np.nan, np.nan)
        grid = self._synchronise(samples, self._waveform)
        power = mean_power(grid.received) + 1e-30
        scale = np.float32(np.sqrt(power))
        observation = Observation.of(grid.received * (1 / scale), grid.prefix_noise / power)
        if (found := self._solve(observation)) is None:
            return Separation(nothing, Doubt.NO_SIGNAL, grid.received, power, grid.offset_bins)
        solution, reason = found
        received = solution.observation.received * scale if self._refiner.drifts else grid.received
        return Separation(
            solution.channels.T * scale, reason, received, solution.noise * power, grid.offset_bins
        )

    def separate_by_moments(self, samples: Complexes) -> Separation:
        """The paper's Algorithms 1 and 2. They have no check, so they are judged against maximum likelihood."""
        likeliest = self.separate(samples)
        if not likeliest.channels.any():
            return likeliest
        channels = fourth_root(sort_roots(moment_roots(likeliest.received.astype(complex))))
        agrees = difference(channels.T, likeliest.channels.T) < 2 * OTHER_ANSWER
        reason = likeliest.doubt or (None if agrees else Doubt.FAR)
        return replace(likeliest, channels=channels, doubt=reason)

    def decide(self, separation: Separation) -> Indices:
        """[transmitter, symbol, subcarrier]: indices into the waveform's constellation."""
        return self._refiner.mixture.decide(separation.received, separation.channels.T)

    def _solve(self, observation: Observation) -> tuple[Solution, Doubt | None] | None:
        carried = None
        if self._last:
            carried = carry(self._refiner, self._last, observation)
            self._followed += 1
            if solution := follow(self._refiner, carried, observation, self._followed % _REVIEW_EVERY == 0):
                self._remember(solution)
                return solution, None
        if not looks_modulated(observation):
            return None
        solution, reason = Search(self._refiner, observation).run()
        if carried:
            order, turns = nearest_labelling(solution.channels, carried.channels)
            windows = [solution.windows[index] for index in order]
            step = replace(solution.step, channels=solution.step.channels[:, order] * turns)
            solution = Solution(solution.observation, solution.channels[:, order] * turns, windows, step)
        if reason is None:
            self._remember(solution)
        return solution, reason

    def _remember(self, solution: Solution) -> None:
        """Keep a solution for the next block, but not its samples, which take a megabyte."""
        self._last = replace(
            solution, observation=Observation.of(solution.observation.received[:0].copy(), 0)
        )
