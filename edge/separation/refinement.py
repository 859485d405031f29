"""Maximum likelihood over the whole band, with each channel held to a window of delays."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.separation.ambiguity import Rivals, find_rivals
from edge.separation.delay_windows import DelayDomain, DelayWindow, WindowChooser
from edge.separation.mixture import EmStep, Mixture, features
from edge.separation.ofdm import phasors
from edge.separation.waveform import Waveform

_INFORMATION_SYMBOLS = 64  # enough to tell how much a subcarrier's symbols say
_MOST_STEPS = 30
_DRIFT_STEPS = (1, 3, 8)
_SETTLED = 0.1  # a step this small, beside the estimate's own error, is the last


@dataclass(frozen=True)
class Observation:
    """One block's received symbols, scaled to unit mean power."""

    received: Complexes  # [symbol, subcarrier]
    table: Floats  # its `features`
    prefix_noise: float
    points: Indices | None = None  # [subcarrier, n], the only ones near the samples if the table is folded

    @classmethod
    def of(cls, received: Complexes, prefix_noise: float) -> Self:
        return cls(received, features(received), prefix_noise)

    @property
    def symbols(self) -> int:
        return len(self.received)

    def first(self, symbols: int) -> Self:
        return replace(self, received=self.received[:symbols], table=self.table[..., :symbols])


@dataclass(frozen=True)
class Solution:
    observation: Observation  # with any drift taken out
    channels: Complexes  # [subcarrier, transmitter]
    windows: list[DelayWindow]
    step: EmStep  # the last one, whose channels are these before smoothing

    @cached_property
    def noise(self) -> float:
        return float(self.step.noise.sum()) / len(self.channels)

    @property
    def variance(self) -> float:
        """The variance that one subcarrier's estimate would have if the symbols were known."""
        return self.noise / self.observation.symbols

    @property
    def dimensions(self) -> int:
        return sum(len(window.shares) for window in self.windows)

    @property
    def error(self) -> float:
        """The squared error to expect over all subcarriers and transmitters."""
        return self.variance * self.dimensions

    @cached_property
    def evidence(self) -> float:
        """The log evidence in nats. Of two solutions to one block, the one with more is likelier."""
        pairs = zip(self.windows, self.channels.T, strict=True)
        penalty = sum(window.penalty(channel, self.variance) for window, channel in pairs)
        return self.observation.symbols * float(self.step.likelihood.sum()) - penalty


def smooth(windows: list[DelayWindow], channels: Complexes, variance: float) -> Complexes:
    return np.array(
        [window.smooth(each, variance) for window, each in zip(windows, channels.T, strict=True)]
    ).T


@lru_cache(maxsize=2)
def _chooser_for(waveform: Waveform) -> WindowChooser:
    """Cached, because building a chooser takes longer than several blocks, and a survey has many recordings."""
    return WindowChooser(DelayDomain(waveform))


class Refiner:
    """Runs EM over the whole band. drifts: whether the common phase and delay may move from symbol to symbol."""

    def __init__(self, waveform: Waveform, drifts: bool) -> None:
        self.mixture = Mixture(waveform.constellation, waveform.transmitters)
        self._chooser = _chooser_for(waveform)
        self.axis, self.drifts = self._chooser.axis, drifts

    def advance(
        self, observation: Observation, channels: Complexes, noise: float, windows: list[DelayWindow]
    ) -> Solution:
        """One EM step, followed by smoothing within the delay windows."""
        step = self.mixture.step(observation.table, channels, noise, observation.points)
        variance = float(step.noise.sum()) / observation.received.size
        return Solution(observation, smooth(windows, step.channels, variance), windows, step)

    def with_best_windows(self, solution: Solution) -> Solution:
        windows = self._chooser.choose(solution.step.channels, solution.variance)
        return replace(
            solution, windows=windows, channels=smooth(windows, solution.step.channels, solution.variance)
        )

    def settle(self, observation: Observation, channels: Complexes, noise: float) -> Solution:
        """Climb from labelled channels to the nearest maximum, choosing the windows on the way.

        In strong noise the steps are short and all go one way, so they gather momentum.
        """
        channels = self.axis.within_prefix(channels)
        step = self.mixture.step(observation.table, channels, noise)
        before = solution = self.with_best_windows(Solution(observation, channels, [], step))
        run = 0  # steps in a row that went the same way
        for count in range(1, _MOST_STEPS):
            if count in _DRIFT_STEPS:
                observation = self.without_drift(observation, solution.channels, solution.noise)
            momentum = run / (run + 3)
            channels = solution.channels + momentum * (solution.channels - before.channels)
            noise = solution.noise * (solution.noise / before.noise) ** momentum
            before, solution = solution, self.advance(observation, channels, noise, solution.windows)
            if count % 6 == 0 or (count <= 3 and self.outgrown(solution)):
                solution = self.with_best_windows(solution)
            move = solution.channels - before.channels
            run = run + 1 if np.vdot(solution.channels - channels, move).real > 0 else 0
            if np.vdot(move, move).real < _SETTLED * solution.error:
                break
        return solution if count == 1 else self.with_best_windows(solution)

    def rivals(self, solution: Solution) -> Rivals:
        table = solution.observation.table[..., :_INFORMATION_SYMBOLS]
        variances = self.mixture.variances(table, solution.channels, np.full(len(table), solution.noise))
        return find_rivals(
            solution.channels, variances * table.shape[2] / solution.observation.symbols, solution.windows
        )

    def outgrown(self, solution: Solution) -> bool:
        """Whether some delay outside the windows holds more than noise would."""
        spectrum = np.zeros((self.mixture.transmitters, self.axis.fft_size), complex)
        spectrum[:, self.axis.bins] = (solution.step.channels - solution.channels).T
        return bool(np.abs(np.fft.fft(spectrum)).max() ** 2 > 10 * len(self.axis.bins) * solution.variance)

    def without_drift(self, observation: Observation, channels: Complexes, noise: float) -> Observation:
        """Take out each symbol's own phase, and a delay that grows steadily with the sample clock's offset."""
        if not self.drifts:
            return observation
        turned = phasors(self._drift(observation, channels, noise))
        turned *= observation.received
        return Observation.of(turned, observation.prefix_noise)

    def _drift(self, observation: Observation, channels: Complexes, noise: float) -> Floats:
        """[symbol, subcarrier]: the radians that undo it."""
        expected = self.mixture.denoised(observation.table, channels, noise)
        products = observation.received * expected.T.conj()
        phases = np.angle(products.sum(axis=1))
        weights = np.mean(np.abs(expected) ** 2, axis=1) + 1e-30
        times = np.arange(len(phases), dtype=np.float32) - (len(phases) - 1) / 2
        bins = (self.axis.bins - np.average(self.axis.bins, weights=weights)).astype(np.float32)
        tilts = (products @ bins * phasors(-phases)).imag
        slope = times @ tilts / (times @ times * (bins**2 @ weights))
        return (phases.mean() - phases)[:, None] - np.outer(slope * times, bins)
