"""Each subcarrier's channels from its own samples, in no particular order or quarter turn."""

from typing import NamedTuple

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.mixture import LEAST_NOISE, Mixture
from edge.separation.roots import moment_roots

_MOST_VALUES = 2**17  # of the copies of a table that are fitted together, which bounds the memory
_DRAWS = 2000
_ROUNDS = ((128, 1), (32, 4), (8, 10), (1, 5))  # of a tournament: entrants, and steps for each


class Fits(NamedTuple):
    channels: Complexes  # [row, transmitter]
    noise: Floats  # [row]
    likelihood: Floats  # [row], nats a sample

    @property
    def median_noise(self) -> float:
        return float(np.median(self.noise))


def run_em(
    mixture: Mixture, table: Floats, channels: Complexes, noise: Floats, steps: int, least_noise: float = 0.0
) -> Fits:
    """Expectation maximisation on each row, with a noise level of its own."""
    for _ in range(steps):
        step = mixture.step(table, channels, np.maximum(noise, max(least_noise, LEAST_NOISE)))
        channels, noise = step.channels, step.noise
    return Fits(channels, noise, step.likelihood)


def best_of(
    mixture: Mixture, table: Floats, starts: Complexes, noise: Floats, steps: int, least_noise: float = 0.0
) -> Fits:
    """Climb from all starts [start, row, transmitter], and keep each row's likeliest."""
    count, rows = starts.shape[:2]
    tried = []
    for some in np.array_split(starts, min(count, -(-count * table.size // _MOST_VALUES))):
        copies, flat = np.tile(table, (len(some), 1, 1)), some.reshape(len(some) * rows, -1)
        tried.append(run_em(mixture, copies, flat, np.tile(noise, len(some)), steps, least_noise))
    fits = Fits(*map(np.concatenate, zip(*tried, strict=True)))
    best = fits.likelihood.reshape(count, rows).argmax(axis=0) * rows + np.arange(rows)
    return Fits(fits.channels[best], fits.noise[best], fits.likelihood[best])


def _fourth_root(values: Complexes) -> Complexes:
    return np.sqrt(np.sqrt(values))


def strongest_first(mixture: Mixture, received: Complexes) -> Complexes:
    """[subcarrier, transmitter]: fit one transmitter, take its decided symbols away, and fit the next."""
    levels = sorted(set(mixture.constellation.real.tolist()))
    spacing, top = np.float32(levels[1] - levels[0]), np.float32(levels[-1])
    channels = []
    for _ in range(mixture.transmitters):
        channel = _fourth_root(np.square(np.square(received)).mean(axis=0) / mixture.fourth_moment)
        equalised = np.ascontiguousarray(received * (1 / (channel + 1e-12)), np.complex64).view(np.float32)
        decided = np.clip((np.floor(equalised / spacing) + 0.5) * spacing, -top, top).view(np.complex64)
        channel = (received * decided.conj()).mean(axis=0) / np.mean(np.abs(decided) ** 2, axis=0)
        received = received - channel * decided
        channels.append(channel)
    return np.stack(channels, axis=1)


def moment_starts(mixture: Mixture, received: Complexes, turns: tuple[float, ...]) -> Complexes:
    """[start, subcarrier, transmitter]. For two QPSK transmitters, these include the paper's roots.

    The weaker root's phase is the least certain, so it is tried at each of `turns`, in radians.
    """
    starts = [strongest_first(mixture, received)]
    if mixture.symbols.shape == (16, 2):
        roots = _fourth_root(moment_roots(received)).T
        roots = np.take_along_axis(roots, np.argsort(-np.abs(roots), axis=1), axis=1)
        power = np.mean(np.abs(received) ** 2, axis=0)
        roots *= np.sqrt(power / (np.sum(np.abs(roots) ** 2, axis=1) + 1e-30))[:, None]
        starts += [roots * np.array([1, np.exp(1j * turn)]) for turn in turns]
    return np.stack(starts)


def tournament(mixture: Mixture, table: Floats, least_noise: float, rng: "np.random.Generator") -> Fits:
    """One subcarrier's best fit from many random starts, the worse of which drop out after each round.

    table: [1, 4, symbol]. The starts have the subcarrier's power, and lie near its fourth moment.
    """
    received, power = table[0, 0] + 1j * table[0, 1], float(table[0, 2].mean())
    fourth = np.mean(received**4) / mixture.fourth_moment
    shape = (_DRAWS, mixture.transmitters)
    starts = np.sqrt(power * rng.dirichlet(np.ones(shape[1]), shape[0])) * np.exp(
        2j * np.pi * rng.random(shape)
    )
    misses = np.abs(np.sum(starts**4, axis=1) - fourth)
    fits = Fits(starts, np.full(_DRAWS, least_noise + power / len(mixture.sent)), -misses)
    for entrants, steps in _ROUNDS:
        best = np.argsort(-fits.likelihood)[:entrants]
        copies = np.broadcast_to(table, (entrants, *table.shape[1:]))
        fits = run_em(mixture, copies, fits.channels[best], fits.noise[best], steps, least_noise)
    return fits
