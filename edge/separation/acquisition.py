"""Symbol timing, carrier offset and drift, from the signal itself."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.arrays import Complexes, Floats, Indices
from edge.separation.ofdm import mean_power, phasors, spectra
from edge.separation.waveform import Waveform

_MOST_WHOLE_BINS = 4  # of carrier offset, where guard bands show it
_MOST_CLOCK_OFFSET = 60e-6
_OVERSAMPLING = 4  # of the fourth power's spectrum
_DRIFT_SYMBOLS = 31  # over which the fourth power's phase is averaged
_TINY = 1e-30


@dataclass(frozen=True)
class ResourceGrid:
    received: Complexes  # [symbol, occupied subcarrier]
    offset_bins: float  # the carrier offset that was taken out, in subcarrier spacings
    prefix_noise: float  # the power by which prefixes differ from their copies: noise, whatever was sent


def take_aligned(samples: Complexes, waveform: Waveform) -> ResourceGrid:
    """Demodulate a block that starts on a symbol and has no carrier offset."""
    symbols = samples[: waveform.block_samples].reshape(waveform.symbols, -1)
    late = slice(waveform.cp * 3 // 4, waveform.cp)  # echoes of the previous symbol fill the early part
    mismatch = symbols[:, late] - symbols[:, waveform.fft_size :][:, late]
    received = spectra(symbols[:, waveform.cp :]).T[waveform.subcarriers].T
    return ResourceGrid(received, 0.0, mean_power(mismatch) / 2)


def acquire(samples: Complexes, waveform: Waveform) -> ResourceGrid:
    """Synchronise and demodulate a block that starts anywhere. With one symbol's samples to spare, none is lost."""
    start, offset_bins, prefix_noise = match_prefixes(samples, waveform)
    windows = sliding_window_view(samples, waveform.fft_size)[start :: waveform.symbol_samples][
        : waveform.symbols
    ]
    per_sample = -2 * np.pi * offset_bins / waveform.fft_size
    spectrum = spectra(windows * phasors(per_sample * np.arange(waveform.fft_size)))
    bins = waveform.subcarriers
    whole_bins = _whole_bins(np.mean(np.abs(spectrum) ** 2, axis=0), bins)
    offset_bins += whole_bins
    per_bin = 2 * np.pi * waveform.symbol_samples / waveform.fft_size  # a symbol's turn for a bin of offset
    turns = phasors(-offset_bins * per_bin * np.arange(len(windows)) % (2 * np.pi))
    received: Complexes = spectrum[:, (bins + whole_bins) % waveform.fft_size] * turns[:, None]
    received, per_symbol = _remove_residual_offset(received, bins, _MOST_CLOCK_OFFSET * per_bin)
    return ResourceGrid(_remove_phase_drift(received), offset_bins + per_symbol / per_bin, prefix_noise)


def match_prefixes(samples: Complexes, waveform: Waveform) -> tuple[int, float, float]:
    """Where to start the FFT, the carrier offset within half a bin, and the noise power.

    A prefix equals the samples one FFT later, but for the carrier's turn, wherever no echo of the previous
    symbol reaches. The window starts in the middle of that stretch.
    """
    period, lag = waveform.symbol_samples, waveform.fft_size
    length = (len(samples) - lag) // period * period
    centred = samples - samples.mean()  # a receiver's DC would vote for no offset
    early, late = centred[:length].reshape(-1, period), centred[lag : lag + length].reshape(-1, period)
    products = (late * early.conj()).mean(axis=0)
    energy = (np.abs(early) ** 2 + np.abs(late) ** 2).mean(axis=0) / 2
    mismatch = np.maximum(energy - np.abs(products), 1e-6 * energy + _TINY)
    around = np.arange(-(waveform.cp // 2), waveform.cp // 2 + 1)
    nearby = (np.arange(period)[:, None] + around) % period
    taper = np.hanning(len(around) + 2)[1:-1]
    start = int(np.argmin(np.log(mismatch / (energy + _TINY))[nearby] @ taper))
    offset_bins = np.angle(products[nearby[start]] @ taper) / (2 * np.pi)
    return start, float(offset_bins), float(np.median(mismatch[nearby[start]][taper > 0.8]))


def _whole_bins(power: Floats, bins: Indices) -> int:
    """The shift that leaves the guard bands empty. power: [bin in FFT order]."""
    guards = np.delete(np.arange(len(power)), bins % len(power))
    shifts = np.arange(-_MOST_WHOLE_BINS, _MOST_WHOLE_BINS + 1)
    leaked = power[(shifts[:, None] + guards) % len(power)].sum(axis=1)
    return int(shifts[leaked.argmin()]) if leaked.min() < 0.6 * leaked[_MOST_WHOLE_BINS] else 0


def _fourth_powers(received: Complexes) -> Complexes:
    """The samples' fourth powers, whose mean does not depend on the symbols. Each subcarrier is normalised first."""
    levels = np.sqrt(np.mean(np.abs(received) ** 2, axis=0) + np.float32(_TINY))
    return np.square(np.square(received * (1 / levels)))


def _remove_residual_offset(received: Complexes, bins: Indices, steepest: float) -> tuple[Complexes, float]:
    """Remove the residual carrier offset. Also returns it, in radians per symbol.

    The fourth power has a spectral line at four times the turn. Two channels an eighth of a turn apart cancel
    in it, and then the eighth power has one. A sample clock's offset moves the lines in proportion to the bin,
    by at most `steepest` radians a symbol and bin.
    """
    symbols = len(received)
    size = _OVERSAMPLING * 2 ** int(np.ceil(np.log2(symbols)))
    step = 2 * np.pi / size / 4  # of the turn, from one line to the next
    lines = np.arange(-size // 32, size // 32 + 1)
    slope_step = step / np.abs(bins).max()
    slopes = np.arange(-(reach := int(steepest / slope_step)), reach + 1) * slope_step
    shifts = np.rint(np.outer(slopes, bins) / step).astype(int)
    wanted = np.arange(lines[0] + shifts.min(), lines[-1] + shifts.max() + 1)
    fourth = _fourth_powers(received).T
    spectrum = np.zeros((len(bins), len(wanted)), np.float32)
    for multiple, power in ((1, fourth), (2, np.square(fourth))):
        # Only a narrow band is wanted, for which a product is cheaper than a padded FFT.
        transform = power @ phasors(np.outer(np.arange(symbols), -4 * multiple * step * wanted))
        spectrum += np.abs(transform) ** 2 / (np.sum(np.abs(power) ** 2, axis=1, keepdims=True) + _TINY)
    stretches, rows = sliding_window_view(spectrum, len(lines), axis=1), np.arange(len(bins))
    heights = np.array([stretches[rows, each].sum(axis=0) for each in shifts - shifts.min()])  # [slope, line]
    # Zero clock offset gets a head start, since noise alone would always favour some small one.
    heights[reach] += np.sqrt(len(bins))
    best_slope, best_line = np.unravel_index(heights.argmax(), heights.shape)
    if heights.max() < 2 * len(bins) + 7 * np.sqrt(2 * len(bins)):
        return received, 0.0  # no line stands out of the noise
    turn = float(lines[best_line] * step)
    from_middle = np.arange(symbols) - (symbols - 1) / 2
    return received * phasors(-np.outer(from_middle, turn + slopes[best_slope] * bins)), turn


def _remove_phase_drift(received: Complexes) -> Complexes:
    """Remove slow phase drift, roughly. Refinement later corrects each symbol's phase exactly."""
    fourth = _fourth_powers(received)
    taper = np.hanning(min(_DRIFT_SYMBOLS, len(received)))
    # The drift is the strongest slow pattern that the subcarriers share: a few power iterations find it.
    pattern = np.zeros(len(received), np.complex64)
    pattern[len(pattern) * 3 // 8 : len(pattern) * 5 // 8] = 1
    for _ in range(3):
        per_subcarrier = pattern.conj() @ fourth
        # A symbol's own share is left out, or the pattern would follow the noise.
        votes = fourth @ per_subcarrier.conj() - pattern * np.sum(np.abs(fourth) ** 2, axis=1)
        angles = np.unwrap(np.angle(np.convolve(votes, taper, "same")))
        pattern = phasors(angles)
    scatter = np.mean((votes * pattern.conj()).imag ** 2) / (
        np.mean(votes * pattern.conj()).real ** 2 + _TINY
    )
    error = scatter * np.sum(taper**2) / np.sum(taper) ** 2  # of the angles, squared
    if error > 0.15 or np.var(angles) < 3 * error:
        return received  # the estimate would add more than it takes out
    return received * phasors((angles.mean() - angles) / 4)[:, None]
