"""Between samples and the grid of symbols and subcarriers. The FFT is unitary."""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.waveform import Waveform


def modulate(grid: Complexes, waveform: Waveform) -> Complexes:
    """grid [symbol, occupied subcarrier] to samples [symbol * (cp + fft_size)], complex64."""
    spectrum = np.zeros((len(grid), waveform.fft_size), np.complex64)
    spectrum[:, waveform.subcarriers] = grid
    bodies = np.fft.ifft(spectrum, norm="ortho").astype(np.complex64)
    return np.concatenate([bodies[:, -waveform.cp :], bodies], axis=1).ravel()


def spectra(windows: Complexes) -> Complexes:
    """[symbol, fft_size] samples to [symbol, bin in FFT order], complex64."""
    return np.fft.fft(windows, norm="ortho").astype(np.complex64, copy=False)


def phasors(angles: Floats) -> Complexes:
    """exp(j angles) in single precision, several times faster than the complex exponential."""
    single = np.asarray(angles, np.float32)
    values = np.empty(single.shape, np.complex64)
    values.real, values.imag = np.cos(single), np.sin(single)
    return values


def mean_power(values: Complexes) -> float:
    flat = values.ravel("K")
    return float(np.vdot(flat, flat).real) / flat.size
