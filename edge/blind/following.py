"""A stream's next block, from the answer to the last."""

from dataclasses import replace

import numpy as np

from edge.blind.labelling import difference
from edge.blind.refinement import Observation, Refiner, Solution
from edge.blind.reliability import LEAST_MARGIN, OTHER_ANSWER, doubt

_WARM_UP_SYMBOLS = (24, 48)  # cheap steps, so that one on all symbols is enough
_MOMENT_SYMBOLS = 64
_OVERSAMPLING = 32  # of the fourth power's delays
_EXPECTED_CHANGE = 0.003  # of the signal's power, from block to block
_LARGE_CHANGE = 0.03
_QUIET = 0.01  # noise below which steps go nearly all the way


def carry(refiner: Refiner, last: Solution, observation: Observation) -> Solution:
    """The last solution, turned and delayed so that its fourth power matches the new block's."""
    axis, mixture = refiner.axis, refiner.mixture
    measured = np.square(np.square(observation.received[:_MOMENT_SYMBOLS])).sum(axis=0)
    expected = np.square(np.square(last.channels)).sum(axis=1) * np.mean(mixture.constellation**4).real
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
    solution, noise = carried, carried.noise + _EXPECTED_CHANGE
    quiet = carried.noise < _QUIET
    for symbols in _WARM_UP_SYMBOLS if quiet else ():
        solution = refiner.advance(observation.first(symbols), solution.channels, noise, solution.windows)
        noise = solution.noise * symbols / (symbols - len(solution.windows))
    if noise > 2 * carried.noise + 2 * _EXPECTED_CHANGE and noise > 2 * observation.prefix_noise:
        return None
    start = solution.channels
    if quiet and not refiner.drifts:
        solution = refiner.advance(observation, start, noise, solution.windows)
        # The warm-up's own error, from its fewer symbols, is the move to expect.
        expected_move = solution.error * observation.symbols / _WARM_UP_SYMBOLS[-1]
        if np.sum(np.abs(solution.channels - start) ** 2) > 4 * expected_move or refiner.outgrown(solution):
            solution, review = refiner.settle(observation, solution.channels, solution.noise), True
        elif review:
            solution = refiner.with_best_windows(solution)
    else:
        solution = refiner.settle(observation, start, noise)
    if doubt(solution, refiner.mixture):
        return None
    if difference(solution.channels, carried.channels) > _LARGE_CHANGE:
        return None  # it came too far to inherit the last answer's trust
    widened = solution.error / solution.variance > carried.error / carried.variance + 4
    if (review or widened) and refiner.rivals(solution).margin(OTHER_ANSWER) < LEAST_MARGIN:
        return None
    return solution
