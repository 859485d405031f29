"""Channel estimation with pilots: each sender has one symbol to itself, and sends on every fourth subcarrier."""

import numpy as np
from scipy.interpolate import make_interp_spline

from edge.arrays import Complexes

_SPACING = 4


class Pilots:
    def __init__(self, typical_channels: Complexes) -> None:
        """typical_channels: [measurement, 2, subcarrier], for the covariance that MMSE assumes."""
        self._subcarriers = np.arange(typical_channels.shape[-1])
        self._pilots = self._subcarriers[_SPACING // 2 :: _SPACING]
        by_sender = typical_channels.swapaxes(0, 1).astype(complex)
        self._covariance = by_sender.mT @ by_sender[..., self._pilots].conj() / len(typical_channels)

    def hear(self, channels: Complexes, noise_power: float, rng: np.random.Generator) -> Complexes:
        """[2, pilot] received, each divided by its known symbol: the least-squares estimate there."""
        noise = rng.normal(0, np.sqrt(noise_power / 2), (2, len(self._pilots), 2)).view(complex)[..., 0]
        return channels[:, self._pilots] + noise

    def least_squares(self, heard: Complexes) -> Complexes:
        """[2, subcarrier], on straight lines between the pilots."""
        return make_interp_spline(self._pilots, heard, k=1, axis=1)(self._subcarriers)

    def mmse(self, heard: Complexes, noise_power: float) -> Complexes:
        """[2, subcarrier]"""
        at_pilots = self._covariance[:, self._pilots] + noise_power * np.eye(len(self._pilots))
        return (self._covariance @ np.linalg.solve(at_pilots, heard[..., None]))[..., 0]
