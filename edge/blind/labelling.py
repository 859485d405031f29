"""Which of a subcarrier's channels is whose, and at which quarter turn: the choice that is smooth."""

import itertools
from functools import cache

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.blind.delay_windows import DelayAxis


@cache
def _labellings(transmitters: int) -> tuple[Indices, Complexes]:
    """The order and the turns of each, both [labelling, transmitter]. The first changes nothing."""
    orders = itertools.permutations(range(transmitters))
    turns = itertools.product((1, 1j, -1, -1j), repeat=transmitters)
    all_orders, all_turns = zip(*itertools.product(orders, turns), strict=True)
    return np.array(all_orders), np.array(all_turns, np.complex64)


def equivalents(channels: Complexes) -> Complexes:
    """[..., transmitter] to [..., labelling, transmitter]: all that would give the same mixture."""
    orders, turns = _labellings(channels.shape[-1])
    return channels[..., orders] * turns


def label_like(channels: Complexes, model: Complexes) -> Complexes:
    """The one labelling of the whole band [subcarrier, transmitter] that lies nearest `model`."""
    options = equivalents(channels)
    return options[:, np.einsum("klt,kt->l", options, model.conj()).real.argmax()]


def delay_extent(channels: Complexes, axis: DelayAxis) -> tuple[float, float]:
    """The mean delay and the delay spread in samples, from unlabelled channels [subcarrier, transmitter].

    Neighbours differ least, in their best labelling, once the mean delay's turn is taken out.
    """
    orders = np.unique(_labellings(channels.shape[1])[0], axis=0)
    before, after = channels[axis.neighbours], channels[axis.neighbours + 1]
    per_sample = 2 * np.pi * axis.stride / axis.fft_size
    delays = axis.usual_delay + axis.period * np.linspace(-0.5, 0.5, 32, endpoint=False)
    products = (after[:, orders] * before.conj()[:, None]).T[..., None] * np.exp(1j * per_sample * delays)
    overlap = np.maximum(np.abs(products.real), np.abs(products.imag)).sum(axis=0).max(axis=0)
    energy = np.sum(np.abs(before) ** 2 + np.abs(after) ** 2, axis=1) + 1e-30
    best = overlap.sum(axis=0).argmax()
    change = np.median(np.maximum(2 - 4 * overlap[:, best] / energy, 0))
    return float(delays[best]), float(np.sqrt(change) / per_sample)


def label(
    channels: Complexes, variances: Floats, priors: Complexes, order: Indices, beam: int
) -> tuple[Complexes, float]:
    """Beam search for the labelling that is likeliest under Gaussian priors; also its cost in nats.

    channels, variances: [subcarrier, transmitter]. priors: covariances [transmitter, subcarrier, subcarrier].
    order: the subcarriers to label, in turn. Returns the channels of these.
    """
    transmitters, count = len(priors), len(order)
    covariances = priors[:, order[:, None], order] + variances[order].T[:, None] * np.eye(count)
    # Each row of the Cholesky factor predicts a subcarrier from the surprises of those before it.
    factors = np.linalg.cholesky(covariances)
    deviations = np.diagonal(factors, axis1=1, axis2=2).real
    predictors = (factors / deviations[..., None]).astype(np.complex64)[..., None]
    options = equivalents(channels[order])
    scaled = np.ascontiguousarray(options / deviations.T[:, None], np.complex64)
    parts = scaled.view(np.float32)
    crossing, sizes = -2 * parts.transpose(0, 2, 1), np.square(parts).sum(axis=2)
    sizes[0, np.any(_labellings(transmitters)[1] != 1, axis=1)] = np.inf  # the whole band's turns are free
    surprises: Complexes = np.zeros((transmitters, 1, count), np.complex64)
    costs: Floats = np.zeros(1, np.float32)
    for index in range(count):
        expected = (surprises[..., :index] @ predictors[:, index, :index])[..., 0].T.copy()
        flat = expected.view(np.float32)
        totals = flat @ crossing[index] + sizes[index]
        totals += (costs + (flat * flat).sum(axis=1))[:, None]
        kept = totals.argpartition(min(beam, totals.size - 1), axis=None)[:beam]
        parents, choices = np.divmod(kept, totals.shape[1])
        costs, surprises = totals.take(kept), surprises.take(parents, axis=1)
        surprises[..., index] = (scaled[index].take(choices, axis=0) - expected.take(parents, axis=0)).T
    labelled = (factors @ surprises[:, costs.argmin(), :, None])[..., 0].T
    return labelled, float(costs.min() + 2 * np.log(deviations).sum())


def interpolate(channels: Complexes, variances: Floats, priors: Complexes, known: Indices) -> Complexes:
    """The posterior mean on every subcarrier, from labelled channels [known subcarrier, transmitter]."""
    covariances = priors[:, known[:, None], known] + variances[known].T[:, None] * np.eye(len(known))
    return (priors[:, :, known] @ np.linalg.solve(covariances, channels.T[..., None]))[..., 0].T
