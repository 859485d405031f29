"""Pairs of channels at known places, cut and normalised as the paper does."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.separation.waveform import Waveform

Split = Literal["train", "validation", "trained", "unseen"]  # the last two are tests, named for their points

_STEPS_PER_TAP = 8
_LAST_TAP_WEIGHT = 0.7  # so that a window longer than the channel still has one best place
_PER_PASS = 1024


@dataclass(frozen=True)
class ChannelPairs:
    channels: Complexes  # [measurement, 2, subcarrier], each of unit power
    xy: Floats  # [measurement, 2], metres
    session: Indices  # [measurement]

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, rows: Indices) -> "ChannelPairs":
        return ChannelPairs(self.channels[rows], self.xy[rows], self.session[rows])


@dataclass(frozen=True)
class Scenario:
    name: str
    taps: int
    description: str
    splits: dict[Split, ChannelPairs]

    @property
    def subcarriers(self) -> int:
        return self.splits["train"].channels.shape[-1]

    @property
    def waveform(self) -> Waveform:
        return Waveform(fft_size=self.subcarriers, cp=self.subcarriers // 4)


def shorten(responses: Complexes, bins: Indices, taps: int, subcarriers: int) -> Complexes:
    """Keep the strongest run of `taps` taps, moved to delay zero, at unit power.

    responses: [measurement, chain, tone] at signed `bins`. A measurement's chains come from one sender, so they
        share their timing, and their phase: the first chain's strongest tap is made real.
    Returns [measurement, chain, subcarrier] on all the bins of an FFT of `subcarriers`, ascending.
    """
    gap = np.bincount(np.diff(bins)).argmax()
    width = bins[-1] - bins[0] + gap
    steps = np.arange(width // gap * _STEPS_PER_TAP)  # all the delays that the tones tell apart
    to_delays = np.exp(2j * np.pi * np.outer(bins, steps / _STEPS_PER_TAP) / width).astype(np.complex64)
    window = _STEPS_PER_TAP * np.arange(taps)
    weights = np.linspace(1, _LAST_TAP_WEIGHT, taps, dtype=np.float32)
    starts = []
    for first in range(0, len(responses), _PER_PASS):
        some = responses[first : first + _PER_PASS].astype(np.complex64)
        power = np.square(np.abs(np.tensordot(some, to_delays, 1))).sum(axis=1)
        held = sum(weight * np.roll(power, -step, 1) for step, weight in zip(window, weights, strict=True))
        starts.append(np.argmax(held, axis=1))
    kept = np.tensordot(responses * to_delays.T[np.concatenate(starts), None], to_delays[:, window], 1)
    strongest = np.take_along_axis(kept[:, 0], np.abs(kept[:, 0]).argmax(axis=1, keepdims=True), axis=1)
    kept *= np.exp(-1j * np.angle(strongest))[..., None] / np.linalg.norm(kept, axis=2, keepdims=True)
    return np.fft.fftshift(np.fft.fft(kept, subcarriers), axes=-1).astype(np.complex64)
