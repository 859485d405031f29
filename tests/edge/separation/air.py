"""Signals made and scored without the code under test."""

import itertools
from typing import NamedTuple

import numpy as np

from edge.separation.waveform import Waveform

PLAIN = Waveform()
GUARDED = Waveform(occupied="-58:-2,2:58")


def gaussian(rng, *shape):
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]


def multipath(rng, delays, waveform=PLAIN, levels_db=0):
    """[transmitter, subcarrier], each of unit power before its level."""
    paths = np.exp(-2j * np.pi * np.outer(delays, waveform.subcarriers) / waveform.fft_size)
    channels = gaussian(rng, waveform.transmitters, len(paths)) @ paths
    return (
        channels / np.sqrt(np.mean(abs(channels) ** 2, axis=1, keepdims=True)) * 10 ** (np.c_[levels_db] / 20)
    )


class Air(NamedTuple):
    samples: np.ndarray
    sent: np.ndarray  # [transmitter, symbol, subcarrier] values
    noise_power: float


def transmit(
    rng, channels, snr_db, waveform=PLAIN, *, symbols=None, start=0, offset_bins=0.0, clock=0.0, wander=0.0
):
    """Each symbol is a sum of tones, read at the receiver's own instants. wander: radians, at its peak."""
    symbols, period, bins = symbols or waveform.symbols, waveform.fft_size + waveform.cp, waveform.subcarriers
    side = {"qpsk": 2, "16qam": 4, "64qam": 8}[waveform.modulation]
    sent = (2 * rng.integers(side, size=(len(channels), symbols + 2, len(bins), 2)) - side + 1) @ [1, 1j]
    sent /= np.sqrt(2 * (side**2 - 1) / 3)
    late = np.outer(
        np.arange(symbols + 2) * period * clock, bins
    )  # a clock's error changes little within a symbol
    grid = np.einsum("tk,tnk->nk", channels, sent) * np.exp(2j * np.pi * late / waveform.fft_size)
    tones = np.exp(2j * np.pi * np.outer(bins, np.arange(period) - waveform.cp) / waveform.fft_size)
    clean = (grid @ tones).ravel()[start:][: (symbols + bool(start)) * period] / np.sqrt(waveform.fft_size)
    ticks = np.arange(len(clean))
    phase = 2 * np.pi * offset_bins * ticks / waveform.fft_size + wander * np.sin(
        3 * np.pi * ticks / len(clean)
    )
    noise_power = np.sum(abs(channels) ** 2) / len(bins) * 10 ** (-snr_db / 10)
    samples = clean * np.exp(1j * phase) + np.sqrt(noise_power) * gaussian(rng, len(clean))
    return Air(samples.astype(np.complex64), sent[:, :symbols], noise_power)


def error_db(estimate, truth, waveform=None, *, any_order=True):
    """Forgiving the order and quarter turns; given the waveform, also a common delay and phase."""
    errors = []
    for order in itertools.permutations(range(len(truth))) if any_order else [range(len(truth))]:
        candidate = estimate[list(order)]
        if waveform:
            delays = np.arange(-waveform.cp, waveform.cp, 0.05)
            for _ in range(3):
                ramps = np.exp(2j * np.pi * np.outer(delays, waveform.subcarriers) / waveform.fft_size)
                best = abs(ramps @ (candidate * truth.conj()).T).sum(axis=1).argmax()
                delays = delays[best] + (delays[1] - delays[0]) * np.linspace(-1, 1, 41)
            candidate = candidate * ramps[best]
            candidate = candidate * np.exp(1j * np.angle(np.vdot(candidate[0], truth[0])))
        misses = [np.sum(abs(candidate * 1j**turns - truth) ** 2, axis=1) for turns in range(4)]
        errors.append(np.mean(np.min(misses, axis=0) / np.sum(abs(truth) ** 2, axis=1)))
    return 10 * np.log10(min(errors))


def bound_db(air, taps, waveform=PLAIN):
    """Of least squares with known symbols and taps, for channels of unit power."""
    return 10 * np.log10(air.noise_power * taps / (waveform.symbols * len(waveform.subcarriers)))
