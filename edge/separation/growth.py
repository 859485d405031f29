"""Growing a solution outward from one subcarrier, for mixtures too dense to solve each subcarrier alone.

Each solved subcarrier sharpens the forecast of the others, and a good forecast is a start that converges.
"""

from collections.abc import Iterator

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.mixture import Mixture
from edge.separation.subcarrier_fits import Fits, best_of, run_em, tournament

_SEARCHED_SEEDS = 3
_GUESSES = 6  # drawn around a forecast that is still vague
_VAGUE = 4.0  # a forecast's variance over the noise
_DISTORTION = 5e-4  # of a subcarrier's power; a wrong fit of the densest mixture leaves several times more
_MOST_MISSES = 10  # in a row


def grow(
    mixture: Mixture,
    table: Floats,
    seed: int,
    channels: Complexes,
    noise: float,
    paths: Complexes,
    rng: "np.random.Generator",
) -> Complexes | None:
    """Labelled channels [subcarrier, transmitter] from those [transmitter] of subcarrier `seed`.

    paths: [subcarrier, path], a prior of unit power. None if the subcarriers stop fitting on the way.
    """
    count, size = paths.shape
    power = np.maximum(np.abs(channels) ** 2, 1 / len(channels))
    information = np.eye(size, dtype=complex) / power[:, None, None]
    pull = np.zeros((len(channels), size, 1), complex)
    waiting = np.ones(count, bool)
    rows, found, misses = np.array([seed]), channels[None], 0
    fitting = np.ones(1, bool)
    while True:
        waiting[rows] = False
        if fitting.any():
            rows, found, misses = rows[fitting], found[fitting], 0
            variances = 2 * mixture.variances(table[rows], found, np.full(len(rows), noise)) + 0.1 * noise
            weighted = paths[rows].conj().T / variances.T[:, None]
            information += weighted @ paths[rows]
            pull += weighted @ found.T[..., None]
        elif (misses := misses + len(rows)) >= _MOST_MISSES:
            return None
        covariances = np.linalg.inv(information)
        forecast = (paths @ covariances @ pull)[..., 0].T
        if not waiting.any():
            return forecast
        doubts = np.sum(paths @ covariances * paths.conj(), axis=2).real.T  # [subcarrier, transmitter]
        vagueness = np.where(waiting, doubts.sum(axis=1), np.inf)
        rows = np.flatnonzero(vagueness <= max(1.5 * vagueness.min(), noise))
        starts = forecast[rows][None]
        if vagueness.min() > _VAGUE * noise:
            draws = rng.standard_normal((_GUESSES, *starts.shape[1:], 2)).view(complex)[..., 0]
            starts = np.concatenate([starts, starts + draws * np.sqrt(doubts[rows] / 2)])
        fits = best_of(mixture, table[rows], starts, noise + vagueness[rows], 5)
        fits = run_em(mixture, table[rows], fits.channels, fits.noise, 3)
        found, fitting = fits.channels, fits.noise < 1.5 * noise + _DISTORTION * table[rows, 2].mean(axis=1)


def seeds(
    mixture: Mixture, table: Floats, fits: Fits, noise: float, rng: "np.random.Generator"
) -> Iterator[tuple[int, Complexes, float]]:
    """Subcarriers to grow from, with their channels and the noise: of `fits` if any is right, then by search."""
    power = table[:, 2].mean(axis=1)
    variances = mixture.variances(table, fits.channels, fits.noise)
    clarity = np.min(np.abs(fits.channels) ** 2 / variances, axis=1) * (fits.noise < 1.25 * noise)
    if clarity.max() > 0:
        yield int(clarity.argmax()), fits.channels[clarity.argmax()], noise
    for part in np.array_split(np.arange(len(table)), _SEARCHED_SEEDS):
        seed = int(part[power[part].argmax()])
        fit = tournament(mixture, table[seed : seed + 1], noise, rng)
        yield seed, fit.channels[0], max(noise, float(fit.noise[0]))
