"""Reasons to doubt a solution."""

from enum import StrEnum
from itertools import permutations

import numpy as np

from edge.separation.refinement import Observation, Solution

_DISTORTION = 0.005  # of the signal's power: what a radio may add that the model leaves out
_RIPPLE = 1e-4  # of a subcarrier's power: how far a real channel may stray from its window

OTHER_ANSWER = 0.01  # of a channel's energy: a solution that differs by more is another answer
LEAST_MARGIN = 30.0  # nats by which every other answer must be less likely


class Doubt(StrEnum):
    UNUSABLE = "the samples are zero or not finite"
    NO_SIGNAL = "no steady signal"
    UNEXPLAINED = "the signal does not fit the waveform"
    MISFIT = "some subcarriers do not fit"
    AMBIGUOUS = "the band could be labelled otherwise"
    TOO_FEW = "a transmitter is lost in the noise"
    NESTED = "one transmitter of a larger constellation explains it too"
    UNEVEN = "the symbols are not equally common"
    FAR = "far from the likeliest channels"


# These are found only in a solution that fits, so searching on would not help.
OTHER_WAVEFORM = (Doubt.TOO_FEW, Doubt.NESTED, Doubt.UNEVEN)


def looks_modulated(observation: Observation) -> bool:
    """Whether the power varies less than noise's, as that of a few QAM signals does. Bursts vary more."""
    power = observation.table[:, 2]
    squares, sums = (observation.table[:, 2:] @ power[..., None])[..., 0].T
    kurtosis = np.mean(squares / (np.square(sums) + 1e-30)) * observation.symbols
    return bool(kurtosis < 2 - 2 / observation.symbols - 6 / np.sqrt(power.size))


def beyond_noise(unexplained: float, observation: Observation) -> bool:
    """Whether more power is unexplained than the noise measured on the cyclic prefixes. If so, the model is wrong."""
    return unexplained > 1.25 * observation.prefix_noise + _DISTORTION


def doubt(solution: Solution) -> Doubt | None:
    """The reason to doubt a solution, or None if it passes every check."""
    observation, step, channels = solution.observation, solution.step, solution.channels
    margin = 1 + 5 / np.sqrt(observation.symbols)
    power = np.sum(np.abs(channels) ** 2, axis=1)
    if beyond_noise(solution.noise, observation):
        return Doubt.UNEXPLAINED
    usual = np.sort(step.noise)[len(channels) // 2]
    # How far each subcarrier would move if it were free, over what noise explains; a slip spans a few.
    moves = np.square(np.abs(step.channels - channels)).sum(axis=1) / (solution.variance + _RIPPLE * power)
    slipped = (moves[:-2] + moves[1:-1] + moves[2:]).max() > 18 * channels.shape[1]
    if slipped or (step.noise > margin * 1.2 * usual + _DISTORTION * power).any():
        return Doubt.MISFIT
    gram = (channels.conj().T @ channels / len(channels)).tolist()
    powers = [row[index].real for index, row in enumerate(gram)]
    if min(powers) < 0.3 * solution.noise + 1e-3:
        return Doubt.TOO_FEW
    for one, other in permutations(range(len(powers)), 2):
        # 16-QAM is QPSK plus QPSK at half the amplitude, through the same channel.
        alike = abs(gram[one][other]) ** 2 > 0.999 * powers[one] * powers[other]
        if alike and 3.7 < powers[one] / powers[other] < 4.3:
            return Doubt.NESTED
    usage = (shares := step.usage) * len(shares) - 1
    if usage @ usage / len(usage) > 0.02 + 6 * len(usage) / observation.received.size:
        return Doubt.UNEVEN
    return None
