"""Delay windows. A channel's paths span few delays, whose subspace holds the channel and little of the noise.

A window holds paths at any delay, or at whole samples only. The second kind has several dimensions fewer,
which counts when the channel is a short filter. The evidence chooses the kind and both ends.
"""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.waveform import Waveform

_LEAST_EIGENVALUE = 1e-9  # of the largest
_PATH_SPACING = 0.8  # samples, in a prior: close enough to stand for any delay between
_BEYOND = 1e-3  # of a prior's power, past each end
_EVERY_WIDTH_UP_TO = 36  # wider windows come in steps of a tenth


@dataclass(frozen=True)
class DelayWindow:
    first: float  # delays in samples
    last: float
    basis: Complexes  # [dimension, subcarrier], orthonormal
    shares: Floats  # [dimension], the energy to expect in each for a channel of unit power

    @property
    def paths(self) -> Complexes:
        """[subcarrier, dimension]: the window as a prior of unit power."""
        return self.basis.T * np.sqrt(self.shares)

    def smooth(self, channel: Complexes, variance: float) -> Complexes:
        """The Wiener estimate of a channel [subcarrier] from one with white errors of this variance."""
        energies = self.shares * np.vdot(channel, channel).real / len(channel)
        return ((self.basis @ channel.conj()).conj() * energies / (energies + variance)) @ self.basis

    def penalty(self, channel: Complexes, variance: float) -> float:
        """The complexity penalty for fitting this channel, in nats of log evidence."""
        energies = self.shares * np.mean(np.abs(channel) ** 2) + 1e-30
        held = np.abs(self.basis @ channel.conj()) ** 2
        return float(np.sum(np.log1p(energies / variance) + held / (energies + variance)))


class DelayDomain:
    def __init__(self, waveform: Waveform) -> None:
        self.bins, self.fft_size, self.cp = waveform.subcarriers, waveform.fft_size, waveform.cp
        self._exponents: Complexes = (-2j * np.pi / self.fft_size * self.bins).astype(complex)
        self.neighbours = np.flatnonzero(np.diff(self.bins) == np.diff(self.bins).min())
        self.stride = int(np.diff(self.bins).min())
        # A delay of a quarter of the FFT turns each bin a quarter further than the last, which no symbol shows.
        self.period = self.fft_size / 4 / self.stride
        self.usual_delay = min(self.cp, self.period) * 3 / 8 + max(0, self.cp - self.period) / 2

    def ramp(self, delay: float | Floats) -> Complexes:
        """[..., subcarrier]: the response of paths with these delays, in samples."""
        return np.exp(np.asarray(delay, complex)[..., None] * self._exponents)

    def centre(self, channels: Complexes) -> Floats:
        """The mean delay of channels [subcarrier, transmitter], for each transmitter."""
        steps = np.sum(channels[self.neighbours] * channels[self.neighbours + 1].conj(), axis=0)
        return np.angle(steps) * self.fft_size / (2 * np.pi * self.stride)

    def within_prefix(self, channels: Complexes) -> Complexes:
        """Of the delays that the symbols cannot tell apart, give each transmitter the one in the prefix."""
        periods = np.rint((self.usual_delay - self.centre(channels)) / self.period)
        return channels * self.ramp(periods * self.period).T

    def delayed(self, window: DelayWindow, delay: float) -> DelayWindow:
        return DelayWindow(
            window.first + delay, window.last + delay, window.basis * self.ramp(delay), window.shares
        )

    def paths(self, first: float, last: float) -> Complexes:
        """[subcarrier, path]: a prior of unit power over these delays, with a little beyond each end."""
        inner = np.linspace(first, last, int(np.ceil((last - first) / _PATH_SPACING)) + 1)
        delays = np.concatenate([inner, [first - _PATH_SPACING, last + _PATH_SPACING]])
        powers = np.concatenate([np.full(len(inner), 1 / len(inner)), [_BEYOND, _BEYOND]])
        return self.ramp(delays).T * np.sqrt(powers)

    def fullest(self, channels: Complexes, width: float) -> tuple[float, float]:
        """The delays, this far apart, that hold most of the channels' power between them."""
        delays = self.usual_delay + np.arange(-1.5 * self.cp, 1.5 * self.cp, 0.5)
        profile = np.abs(self.ramp(-delays) @ channels) ** 2
        profile = (profile / (profile.sum(axis=0) + 1e-30)).sum(axis=1)
        first = delays[np.convolve(profile, np.ones(round(2 * width) + 1), "valid").argmax()]
        return float(first), float(first + width)


class _Family:
    """Windows of one kind and every width, all starting at delay 0, stacked to be tried at once."""

    def __init__(self, axis: DelayDomain, widths: list[int], paths_per_sample: int) -> None:
        self._axis, self._widths = axis, widths
        bases, shares = [], []
        for width in widths:
            delays = np.linspace(0, width, width * paths_per_sample + 1)
            paths = axis.ramp(delays - width / 2)  # centred, so that the covariance is real
            values, vectors = np.linalg.eigh((paths.T @ paths.conj()).real / len(delays))
            kept = values > _LEAST_EIGENVALUE * values[-1]
            bases.append((vectors[:, kept].T * axis.ramp(width / 2)).astype(np.complex64))  # or 4 MiB in all
            shares.append(values[kept])
        self._edges = np.cumsum([0, *map(len, shares)])
        self._bases, self._shares = np.concatenate(bases), np.concatenate(shares)

    def _best_width(self, channel: Complexes, variance: float) -> tuple[int, float]:
        """The index of the likeliest width, and its log evidence over that of noise alone."""
        energies = self._shares * np.mean(np.abs(channel) ** 2) / variance
        held = np.abs(self._bases @ channel.conj().astype(np.complex64)) ** 2 / variance
        evidence = np.add.reduceat(held * energies / (1 + energies) - np.log1p(energies), self._edges[:-1])
        return int(evidence.argmax()), float(evidence.max())

    def choose(self, channel: Complexes, variance: float, centre: float) -> tuple[float, DelayWindow]:
        """The best window and its evidence. Each end moves in turn; conjugating mirrors the delays for the second."""
        first = round(centre - self._widths[-1] / 2)
        last = None
        for _ in range(2):
            index, evidence = self._best_width(channel * self._axis.ramp(-first), variance)
            if last == first + self._widths[index]:
                break
            last = first + self._widths[index]
            index, evidence = self._best_width((channel * self._axis.ramp(-last)).conj(), variance)
            first = last - self._widths[index]
        rows = slice(self._edges[index], self._edges[index + 1])
        return evidence, DelayWindow(
            first, first + self._widths[index], self._bases[rows] * self._axis.ramp(first), self._shares[rows]
        )


class WindowChooser:
    def __init__(self, axis: DelayDomain) -> None:
        self.axis = axis
        widest = min(axis.cp * 3 // 2, axis.fft_size // 2)
        widths = list(range(min(widest, _EVERY_WIDTH_UP_TO) + 1))
        while widths[-1] < widest:
            widths.append(min(widest, widths[-1] * 11 // 10))
        self._families = [_Family(axis, widths, paths_per_sample) for paths_per_sample in (1, 3)]

    def choose(self, channels: Complexes, variance: float) -> list[DelayWindow]:
        """The likeliest window for each transmitter. channels: [subcarrier, transmitter], with white errors."""
        windows = []
        for channel, centre in zip(channels.T, self.axis.centre(channels), strict=True):
            candidates = [family.choose(channel, variance, centre) for family in self._families]
            windows.append(max(candidates, key=itemgetter(0))[1])
        return windows
