"""One subcarrier's samples as a Gaussian mixture, with a point for each combination of sent symbols.

Channels are [row, transmitter] here. A row is a subcarrier, or one of several guesses at a subcarrier.
Samples are scaled to a mean power of one over the block.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes, Floats, Indices

LEAST_NOISE = 3e-5  # single precision cannot resolve smaller distances
_OUTLIER = np.float32(np.exp(-14.0))  # a sample this unlikely under every point pulls on none
_LEAST_EXPONENT = np.float32(-50)  # denormal numbers are slow
_CHUNK = 2**17  # weights at a time, so that they stay in the cache


def features(received: Complexes) -> Floats:
    """[symbol, row] to [row, 4, symbol], in which a squared distance is linear: real, imaginary, power, 1."""
    table = np.empty((received.shape[1], 4, len(received)), np.float32)
    table[:, 0], table[:, 1], table[:, 3] = received.real.T, received.imag.T, 1
    table[:, 2] = np.square(table[:, 0]) + np.square(table[:, 1])
    return table


@dataclass(frozen=True)
class Step:
    """One step of expectation maximisation, on each row alone."""

    channels: Complexes  # [row, transmitter], the next estimate
    noise: Floats  # [row], the power that the next estimate leaves unexplained
    likelihood: Floats  # [row], of the estimate before; nats a sample
    usage: Floats  # [row, point], the share of the samples that each point took


class Mixture:
    def __init__(self, constellation: Complexes, transmitters: int) -> None:
        self.constellation, self.transmitters = constellation, transmitters
        self.sent = np.array(list(itertools.product(range(len(constellation)), repeat=transmitters)))
        self.symbols = constellation[self.sent].astype(np.complex64)  # [point, transmitter]
        products = self.symbols.conj()[:, :, None] * self.symbols[:, None, :]
        self._products = products.reshape(len(self.sent), -1).view(np.float32)
        self._ridge = 1e-4 * np.eye(transmitters)

    def _weights(
        self, table: Floats, channels: Complexes, noise: Floats | float
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some rows at a time: their weights [row, point, symbol], and the sums of those over points."""
        centres = channels.astype(np.complex64) @ self.symbols.T
        linear = np.empty((*centres.shape, 4), np.float32)
        linear[..., 0], linear[..., 1], linear[..., 2] = 2 * centres.real, 2 * centres.imag, -1
        linear[..., 3] = -np.square(centres.real) - np.square(centres.imag)
        linear /= np.asarray(noise, np.float32).reshape(-1, 1, 1)
        count = max(1, _CHUNK // (len(self.sent) * table.shape[2]))
        ones = np.ones(len(self.sent), np.float32)
        for first in range(0, len(channels), count):
            rows = slice(first, first + count)
            weights = linear[rows] @ table[rows]
            np.exp(np.maximum(weights, _LEAST_EXPONENT, out=weights), out=weights)
            yield rows, weights, ones @ weights + _OUTLIER

    def step(self, table: Floats, channels: Complexes, noise: Floats | float) -> Step:
        """table: the rows' `features`. noise: one power, or [row]."""
        sums = np.empty((len(channels), len(self.sent), 4), np.float32)
        likelihood = np.empty(len(channels))
        for rows, weights, totals in self._weights(table, channels, noise):
            np.matmul(weights, (table[rows] / totals[:, None]).transpose(0, 2, 1), out=sums[rows])
            likelihood[rows] = np.log(totals).sum(axis=1)
        symbols, counts = table.shape[2], np.ascontiguousarray(sums[..., 3])
        gram = (counts @ self._products).view(np.complex64).reshape(-1, *self._ridge.shape) + self._ridge
        matched = sums.view(np.complex64)[..., 0] @ self.symbols.conj()
        fitted = np.linalg.solve(gram, (matched + channels @ self._ridge)[..., None])[..., 0]
        residual = sums[..., 2].sum(axis=1, dtype=float) - (fitted.conj() * matched).real.sum(axis=1)
        outliers = np.maximum(symbols - counts.sum(axis=1), 0)
        residual -= outliers * np.log(_OUTLIER) * noise  # they are at least that far
        return Step(
            fitted,
            np.maximum(residual / symbols, LEAST_NOISE),
            likelihood / symbols - np.log(np.pi * len(self.sent) * noise),
            counts / symbols,
        )

    def _means(self, table: Floats, channels: Complexes, noise: Floats | float, of: Complexes) -> Complexes:
        """The posterior means [row, symbol, n] of values `of` [row, point, n] that go with the points."""
        parts = np.ascontiguousarray(of, np.complex64).view(np.float32)
        means = np.empty((len(channels), table.shape[2], parts.shape[2]), np.float32)
        for rows, weights, totals in self._weights(table, channels, noise):
            np.divide(weights.transpose(0, 2, 1) @ parts[rows], totals[..., None], out=means[rows])
        return means.view(np.complex64)

    def denoised(self, table: Floats, channels: Complexes, noise: float) -> Complexes:
        """[row, symbol]: what each sample would be expected to be without noise."""
        return self._means(table, channels, noise, (channels @ self.symbols.T)[..., None])[..., 0]

    def variances(self, table: Floats, channels: Complexes, noise: Floats) -> Floats:
        """[row, transmitter]: the squared error to expect of a row's own fit, by its Fisher information."""
        conjugates = np.broadcast_to(self.symbols.conj(), (len(channels), *self.symbols.shape))
        both = np.concatenate([conjugates, conjugates * (channels @ self.symbols.T)[..., None]], axis=2)
        sent, explained = np.split(self._means(table, channels, noise, both), 2, axis=2)
        scores = (sent * (table[:, 0] + 1j * table[:, 1])[..., None] - explained).view(np.float32)
        information = scores.transpose(0, 2, 1) @ scores * (2 / noise[:, None, None]) ** 2
        # However little the samples say, what hides in the noise is no larger than the noise.
        information += np.eye(2 * self.transmitters) / noise[:, None, None]
        per_axis = np.diagonal(np.linalg.inv(information), axis1=1, axis2=2)
        return per_axis[:, ::2] + per_axis[:, 1::2]

    def decide(self, received: Complexes, channels: Complexes) -> Indices:
        """received [symbol, row] to the likeliest constellation indices [transmitter, symbol, row]."""
        centres = channels @ self.symbols.T
        nearest = [
            np.abs(row[:, None] - points).argmin(axis=1)
            for row, points in zip(received.T, centres, strict=True)
        ]
        return self.sent[np.array(nearest)].T
