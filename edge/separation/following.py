"""The warm start: solving a stream's next block from the previous block's solution."""

from dataclasses import replace

import numpy as np

from edge.separation.folding import fold
from edge.separation.refinement import Observation, Refiner, Solution
from edge.separation.reliability import LEAST_MARGIN, OTHER_ANSWER, doubt

_WARM_UP_SYMBOLS = 32  # for a cheap step, after which one on all symbols is enough
_OVERSHOOT = 0.2  # of that step: it falls short where symbols are confused, and the next mends the rest
_MOMENT_SYMBOLS = 48
_OVERSAMPLING = 32  # of the fourth power's delays
_EXPECTED_CHANGE = 0.003  # of the signal's power, from block to block
_LARGE_CHANGE = 0.03
_QUIET = 0.01  # noise below which steps go nearly all the way


def carry(refiner: Refiner, last: Solution, observation: Observation) -> Solution:
    """The last solution, turned and delayed so that its fourth power matches the new block's."""
    axis, mixture = refiner.axis, refiner.mixture
    measured = np.square(np.square(observation.received[:_MOMENT_SYMBOLS])).sum(axis=0)
    expected = np.square(np.square(last.channels)).sum(axis=1) * mixture.fourth_moment
    products = measured * expected.conj() / (np.sum(np.abs(last.channels) ** 2, axis=1) ** 3 + 1e-2)
    if not refiner.drifts:
        return replace(last, channels=last.channels * np.exp(0.25j * np.angle(products.sum())))
    spectrum = np.zeros(_OVERSAMPLING * axis.fft_size, complex)
    spectrum[axis.bins] = products
    by_delay = np.fft.ifft(spectrum)
    peak = np.abs(by_delay).argmax()
    delay = (peak / _OVERSAMPLING / 4 + axis.period / 2) % axis.period - axis.period / 2
    turns = axis.ramp(delay) * np.exp(0.25j * np.angle(by_delay[peak]))
    windows = [axis.delayed(window, delay) for window in last.windows]
    return replace(last, channels=last.channels * turns[:, None], windows=windows)


def follow(refiner: Refiner, carried: Solution, observation: Observation, review: bool) -> Solution | None:
    """The new block's solution, if the carried one leads to a reliable one.

    With `review`, the windows are chosen afresh and rivals are looked for even if nothing calls for it.
    """
    noise = carried.noise + _EXPECTED_CHANGE
    solution = None
    if carried.noise < _QUIET:
        steady = refiner.without_drift(observation, carried.channels, noise)
        solution = _in_two_steps(refiner, carried, steady, noise)
        if solution and (review or refiner.outgrown(solution)):
            solution = refiner.with_best_windows(solution)
    if solution is None or doubt(solution):
        trial = refiner.advance(observation.first(_WARM_UP_SYMBOLS), carried.channels, noise, carried.windows)
        if trial.noise > 2 * max(noise, observation.prefix_noise):
            return None
        start = trial if carried.noise < _QUIET else carried
        solution = refiner.settle(observation, start.channels, start.noise)
        if doubt(solution):
            return None
    changes = np.square(np.abs(solution.channels - carried.channels)).sum(axis=0)
    if (changes > _LARGE_CHANGE * np.square(np.abs(carried.channels)).sum(axis=0)).any():
        return None  # the channels moved too far to trust the previous labelling
    widened = solution.dimensions > carried.dimensions + 4
    if (review or widened) and refiner.rivals(solution).margin(OTHER_ANSWER) < LEAST_MARGIN:
        return None
    return solution


def _in_two_steps(
    refiner: Refiner, carried: Solution, observation: Observation, noise: float
) -> Solution | None:
    """Two EM steps, on a few symbols and then on all. None unless they have clearly converged."""
    folded = replace(observation, points=fold(refiner.mixture, observation.table, carried.channels))
    rough = refiner.advance(folded.first(_WARM_UP_SYMBOLS), carried.channels, noise, carried.windows)
    ahead = rough.channels + _OVERSHOOT * (rough.channels - carried.channels)
    solution = refiner.advance(folded, ahead, rough.noise, rough.windows)
    move = solution.channels - rough.channels
    if np.vdot(move, move).real > 5 * rough.error:
        return None
    return replace(solution, observation=observation)
