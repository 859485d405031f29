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
_OUTLIER_DISTANCE = 14.0  # squared, over the noise: a sample this far from every point pulls on none
_OUTLIER_WEIGHT = np.float32(np.exp(-_OUTLIER_DISTANCE))
_LARGEST_EXPONENT = np.float32(50)  # denormal numbers are slow
_RIDGE = 1e-4  # keeps a row where it is if no sample pulls on it
_CHUNK = 2**16  # weights at a time, so that they stay in the cache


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
    usage: Floats  # [orbit], the share of all samples that each point and its quarter turns took


def _weights(
    table: Floats, centres: Complexes, noise: Floats | float
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some rows at a time: the weights [row, point, symbol] of centres [row, point], and their sums over points."""
    linear = np.empty((*centres.shape, 4), np.float32)
    linear[..., 0], linear[..., 1], linear[..., 2] = 2 * centres.real, 2 * centres.imag, -1
    linear[..., 3] = -np.square(np.abs(centres))
    linear /= np.asarray(noise, np.float32).reshape(-1, 1, 1)
    count = max(1, _CHUNK // (centres.shape[1] * table.shape[2]))
    ones = np.ones(centres.shape[1], np.float32)
    for first in range(0, len(centres), count):
        rows = slice(first, first + count)
        weights = linear[rows] @ table[rows]
        np.exp(weights.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=weights), out=weights)
        yield rows, weights, ones @ weights + _OUTLIER_WEIGHT


class Mixture:
    def __init__(self, constellation: Complexes, transmitters: int) -> None:
        self.constellation, self.transmitters = constellation, transmitters
        sent = np.array(list(itertools.product(range(len(constellation)), repeat=transmitters)))
        # The first quarter of the points has one from each orbit of four, and the others follow in its order.
        quarter = sent[(constellation[sent[:, 0]].real > 0) & (constellation[sent[:, 0]].imag > 0)]
        turned = constellation[quarter] * 1j ** np.arange(4)[:, None, None]
        self.sent = np.abs(turned[..., None] - constellation).argmin(axis=-1).reshape(sent.shape)
        self._orbits = np.tile(np.eye(len(quarter)), (4, 1))
        self.symbols = constellation[self.sent].astype(np.complex64)  # [point, transmitter]
        products = self.symbols.conj()[:, :, None] * self.symbols[:, None, :]
        self._products = products.reshape(len(self.sent), -1).view(np.float32)
        self._ridge = _RIDGE * np.eye(transmitters)

    def step(
        self, table: Floats, channels: Complexes, noise: Floats | float, points: Indices | None = None
    ) -> Step:
        """table: the rows' `features`. noise: one power, or [row]. points: [row, n], if not all can occur."""
        centres = channels.astype(np.complex64) @ self.symbols.T
        chosen = np.s_[:] if points is None else (np.arange(len(points))[:, None], points)
        candidates = centres[chosen]
        found = np.empty((*candidates.shape, 4), np.float32)
        likelihood = np.empty(len(channels))
        for rows, weights, totals in _weights(table, candidates, noise):
            np.matmul(weights, (table[rows] * (1 / totals)[:, None]).swapaxes(1, 2), out=found[rows])
            likelihood[rows] = np.log(totals).sum(axis=1)
        sums = np.zeros((*centres.shape, 4), np.float32)  # of each point's share of the features
        sums[chosen] = found
        symbols, counts = table.shape[2], np.ascontiguousarray(sums[..., 3])
        gram = (counts @ self._products).view(np.complex64).reshape(-1, *self._ridge.shape) + self._ridge
        matched = np.ascontiguousarray(sums.view(np.complex64)[..., 0]) @ self.symbols.conj()
        fitted = np.linalg.solve(gram, (matched + _RIDGE * channels)[..., None])[..., 0]
        _, _, energy, counted = (np.ones(found.shape[1]) @ found).T
        residual = energy - (fitted.conj() * matched).real.sum(axis=1)
        residual += np.maximum(symbols - counted, 0) * _OUTLIER_DISTANCE * noise  # they are at least that far
        return Step(
            fitted,
            np.maximum(residual / symbols, LEAST_NOISE),
            likelihood / symbols - np.log(np.pi * len(self.sent) * noise),
            counts.sum(axis=0) @ self._orbits / (symbols * len(counts)),
        )

    def _means(self, table: Floats, channels: Complexes, noise: Floats | float, of: Complexes) -> Complexes:
        """The posterior means [row, symbol, n] of values `of` [row, point, n] that go with the points."""
        parts = np.ascontiguousarray(of, np.complex64).view(np.float32)
        means = np.empty((len(channels), table.shape[2], parts.shape[2]), np.float32)
        for rows, weights, totals in _weights(table, channels @ self.symbols.T, noise):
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
