"""One subcarrier's samples as a Gaussian mixture, with a point for each combination of sent symbols.

Channels are [row, transmitter] here. A row is a subcarrier, or one of several guesses at a subcarrier.
Samples are scaled to a mean power of one over the block.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.arrays import Complexes, Floats, Indices

LEAST_NOISE = 3e-5  # single precision cannot resolve smaller distances
_OUTLIER_DISTANCE = 14.0  # squared, over the noise: a sample this far from every point pulls on none
_OUTLIER_WEIGHT = np.float32(np.exp(-_OUTLIER_DISTANCE))
_LARGEST_EXPONENT = np.float32(50)  # denormal numbers are slow
_CHUNK = 100_000  # weights at a time, so that they stay in the cache


def features(received: Complexes) -> Floats:
    """[symbol, row] to [row, 4, symbol], in which a squared distance is linear: real, imaginary, power, 1."""
    table = np.empty((received.shape[1], 4, len(received)), np.float32)
    table[:, 0], table[:, 1], table[:, 3] = received.real.T, received.imag.T, 1
    np.add(np.square(table[:, 0]), np.square(table[:, 1]), out=table[:, 2])
    return table


@dataclass(frozen=True)
class EmStep:
    """One step of expectation maximisation, on each row alone."""

    channels: Complexes  # [row, transmitter], the next estimate
    noise: Floats  # [row], the power that the next estimate leaves unexplained
    shares: Floats  # [row, point], how many samples each point took
    orbits: Indices  # [row or 1, point]; a point and its quarter turns make one
    totals: Floats  # [row, symbol], each sample's density under the estimate before, times `area`
    area: Floats | float

    @property
    def usage(self) -> Floats:
        """[orbit], the share of all samples that each took."""
        orbits = self.orbits + np.zeros((len(self.shares), 1), int)
        return np.bincount(orbits.ravel(), self.shares.ravel()) / self.totals.size

    @cached_property
    def likelihood(self) -> Floats:
        """[row], of the estimate before; nats a sample."""
        return np.log(self.totals).mean(axis=1) - np.log(self.area)


def _closeness(centres: Complexes) -> Floats:
    """[row, point, 4], whose product with a sample's features is minus its squared distance from the centre."""
    linear = np.empty((*centres.shape, 4), np.float32)
    linear.view(np.complex64)[..., 0] = 2 * centres
    linear[..., 2], linear[..., 3] = -1, -np.square(np.abs(centres))
    return linear


def _weights(table: Floats, linear: Floats, noise: Floats | float) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some rows at a time: the points' weights [row, point, symbol], and their sums over the points."""
    scaled = linear / np.asarray(noise, np.float32).reshape(-1, 1, 1)
    count = max(1, _CHUNK // (linear.shape[1] * table.shape[2]))
    ones = np.ones(linear.shape[1], np.float32)
    for first in range(0, len(linear), count):
        rows = slice(first, first + count)
        weights = scaled[rows] @ table[rows]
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
        self.symbols = constellation[self.sent].astype(np.complex64)  # [point, transmitter]
        self._all_points = np.arange(len(sent))[None]
        self.fourth_moment = float(np.mean(constellation**4).real)

    def step(
        self, table: Floats, channels: Complexes, noise: Floats | float, points: Indices | None = None
    ) -> EmStep:
        """One EM step. table: the rows' `features`. noise: one power, or [row]. points: [row, n], after `fold`.

        Random symbols are nearly orthogonal over a block, so the least-squares update needs no inverse.
        """
        rows, _, count = table.shape
        points = self._all_points if points is None else points
        symbols = self.symbols.take(points, axis=0)  # [row or 1, point, transmitter]
        centres = (symbols @ channels.astype(np.complex64)[..., None])[..., 0]  # [row, point]
        linear = _closeness(centres)
        sums = np.empty_like(linear)  # of each point's share of the features
        totals = np.empty((rows, count), np.float32)
        for some, weights, total in _weights(table, linear, noise):
            totals[some] = total
            np.matmul(weights, (table[some] * (1 / total)[:, None]).swapaxes(1, 2), out=sums[some])
        shares = sums[..., 3]
        counted = shares.sum(axis=1)
        misses = sums.view(np.complex64)[..., 0] - shares * centres
        moves = (misses[:, None] @ symbols.conj())[:, 0] / np.maximum(counted, count / 4)[:, None]
        residual = -(linear.reshape(rows, 1, -1) @ sums.reshape(rows, -1, 1))[:, 0, 0]
        residual -= counted * np.square(moves.view(np.float32)).sum(axis=1)
        residual += np.maximum(count - counted, 0) * (_OUTLIER_DISTANCE * noise)  # they are at least that far
        return EmStep(
            channels + moves,
            np.maximum(residual / count, LEAST_NOISE),
            shares,
            points % (len(self.sent) // 4),
            totals,
            np.pi * len(self.sent) * noise,
        )

    def _means(self, table: Floats, channels: Complexes, noise: Floats | float, of: Complexes) -> Complexes:
        """The posterior means [row, symbol, n] of values `of` [row, point, n] that go with the points."""
        parts = np.ascontiguousarray(of, np.complex64).view(np.float32)
        means = np.empty((len(channels), table.shape[2], parts.shape[2]), np.float32)
        for rows, weights, totals in _weights(table, _closeness(channels @ self.symbols.T), noise):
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
