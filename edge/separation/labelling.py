"""Labelling: choosing each subcarrier's order of transmitters and quarter turns so that the channels are smooth."""

import itertools
import math
from functools import cache

import numpy as np

from edge.arrays import Complexes, Flags, Floats, Indices
from edge.separation.delay_windows import DelayDomain

_HIDDEN = 3.0  # a channel's power over its error's, below which its phase is not used
_MOST_BEHIND = 20.0  # nats by which a survivor may trail the best
_LOOK_AHEAD = np.array([0, 3, 6])  # subcarriers
_ALIKE = 0.03  # squared distance between forecasts, over their size


@cache
def labellings(transmitters: int) -> tuple[Indices, Complexes]:
    """Every possible labelling, as orders and turns, both [labelling, transmitter]. The first changes nothing."""
    orders = itertools.permutations(range(transmitters))
    turns = itertools.product((1, 1j, -1, -1j), repeat=transmitters)
    all_orders, all_turns = zip(*itertools.product(orders, turns), strict=True)
    return np.array(all_orders), np.array(all_turns, np.complex64)


def equivalents(channels: Complexes) -> Complexes:
    """[..., transmitter] to [..., labelling, transmitter]: all that would give the same mixture."""
    orders, turns = labellings(channels.shape[-1])
    return channels[..., orders] * turns


def nearest_labelling(channels: Complexes, model: Complexes) -> tuple[Indices, Complexes]:
    """The order and turns [transmitter] that bring all of channels [subcarrier, transmitter] nearest `model`."""
    best = np.einsum("klt,kt->l", equivalents(channels), model.conj()).real.argmax()
    orders, turns = labellings(channels.shape[1])
    return orders[best], turns[best]


def difference(channels: Complexes, model: Complexes) -> float:
    """The squared error in the nearest labelling, as a share of each of the model's channels; their mean."""
    order, turns = nearest_labelling(channels, model)
    errors = np.sum(np.abs(channels[:, order] * turns - model) ** 2, axis=0)
    return float(np.mean(errors / (np.sum(np.abs(model) ** 2, axis=0) + 1e-30)))


def delay_extent(channels: Complexes, axis: DelayDomain) -> tuple[float, float]:
    """The mean delay and the delay spread in samples, from unlabelled channels [subcarrier, transmitter].

    Neighbours differ least, in their best labelling, once the mean delay's turn is taken out.
    """
    orders = list(itertools.permutations(range(channels.shape[1])))
    before, after = channels[axis.neighbours], channels[axis.neighbours + 1]
    per_sample = 2 * np.pi * axis.stride / axis.fft_size
    delays = axis.usual_delay + axis.period * np.linspace(-0.5, 0.5, 32, endpoint=False)
    products = (after[:, orders] * before.conj()[:, None]).T[..., None] * np.exp(1j * per_sample * delays)
    overlap = np.maximum(np.abs(products.real), np.abs(products.imag)).sum(axis=0).max(axis=0)
    energy = np.sum(np.abs(before) ** 2 + np.abs(after) ** 2, axis=1) + 1e-30
    best = overlap.sum(axis=0).argmax()
    change = np.median(np.maximum(2 - 4 * overlap[:, best] / energy, 0))
    return float(delays[best]), float(np.sqrt(change) / per_sample)


def label(channels: Complexes, variances: Floats, paths: Complexes, beam: int) -> tuple[Complexes, float]:
    """The smooth channels that best explain unlabelled ones, and their cost in nats.

    A beam search along the band, in which each survivor has its own Kalman filter of the paths' gains.
    channels, variances: [subcarrier, transmitter].
    paths: [transmitter, subcarrier, path], the responses whose gains are standard normal beforehand.
    """
    transmitters, count, size = paths.shape
    orders, turns = labellings(transmitters)
    power = np.abs(channels) ** 2
    # A channel in a deep fade has no turn worth telling apart, and four of them would crowd the beam.
    hidden = power < _HIDDEN * variances
    options = equivalents(np.where(hidden, 0, channels)).astype(np.complex64)
    errors = (variances + hidden * power)[:, orders].astype(np.float32)
    barred = np.where((hidden[:, orders] & (turns != 1)).any(axis=2), np.inf, 0).astype(np.float32)
    start = int(np.convolve(np.log(power / variances + 1e-9).min(axis=1), np.ones(5), "same").argmax())
    barred[start, (turns != 1).any(axis=1)] = np.inf  # the whole band's turns are free
    if np.all(paths == paths[0]):
        barred[start, len(turns) // math.factorial(transmitters) :] = np.inf  # and so is its order
    rows = np.ascontiguousarray(paths.transpose(1, 0, 2), np.complex64)  # [subcarrier, transmitter, path]
    columns = rows.conj()[..., None]
    gains = np.zeros((1, transmitters, 1, size), np.complex64)
    covariances = np.tile(np.eye(size, dtype=np.complex64), (1, transmitters, 1, 1))
    costs = np.zeros(1, np.float32)
    for index in (*range(start, count), *range(start - 1, -1, -1)):
        row = rows[index, :, :, None]
        leverage = covariances @ columns[index]  # [survivor, transmitter, path, 1]
        across = leverage.swapaxes(2, 3)
        spreads = (
            np.abs((across @ row)[:, None, :, 0, 0]) + errors[index]
        )  # [survivor, labelling, transmitter]
        surprises = options[index] - (gains @ row)[:, None, :, 0, 0]
        totals = (np.abs(surprises) ** 2 / spreads + np.log(spreads)).sum(axis=2)
        totals += costs[:, None] + barred[index]
        parents, choices = np.nonzero(totals < totals.min() + _MOST_BEHIND)
        if len(parents) > beam:
            best = totals[parents, choices].argpartition(beam)[:beam]
            parents, choices = parents[best], choices[best]
        costs, across = totals[parents, choices], across[parents]
        weighted = across / spreads[parents, choices][..., None, None]
        gains = gains[parents] + weighted * surprises[parents, choices][..., None, None]
        if len(parents) > beam // 4:
            ahead = np.clip(index + _LOOK_AHEAD * (1 if index >= start else -1), 0, count - 1)
            kept = _distinct((gains @ rows[ahead].transpose(1, 2, 0)).reshape(len(gains), -1), costs)
            parents, costs, gains = parents[kept], costs[kept], gains[kept]
            across, weighted = across[kept], weighted[kept]
        covariances = covariances[parents]
        covariances -= weighted.swapaxes(2, 3) * across.conj()
    return (paths @ gains[costs.argmin()].swapaxes(1, 2))[..., 0].T, float(costs.min())


def _distinct(forecasts: Complexes, costs: Floats) -> Flags:
    """Which survivors to keep: of those with similar forecasts [survivor, n], only the cheapest."""
    parts = forecasts.view(np.float32)
    sizes = np.square(parts).sum(axis=1)
    alike = sizes[:, None] + sizes - 2 * parts @ parts.T < _ALIKE * sizes.mean()
    return ~np.any(alike & (costs[:, None] > costs), axis=1)
