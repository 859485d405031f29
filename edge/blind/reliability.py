"""Reasons to doubt a solution."""

import numpy as np

from edge.arrays import Floats
from edge.blind.mixture import Mixture
from edge.blind.refinement import Observation, Solution

_DISTORTION = 0.005  # of the signal's power: what a radio may add that the model leaves out
_RIPPLE = 1e-4  # of a subcarrier's power: how far a real channel may stray from its window

AMBIGUOUS = "the band could be labelled otherwise"
OTHER_ANSWER = 0.01  # of a channel's energy: a solution that differs by more is another answer
LEAST_MARGIN = 30.0  # nats by which every other answer must be less likely


def looks_modulated(observation: Observation) -> bool:
    """A few QAM signals vary less in power than noise does, and bursts or silence vary more."""
    power = observation.table[:, 2]
    kurtosis = np.mean(np.square(power).mean(axis=1) / (np.square(power.mean(axis=1)) + 1e-30))
    return bool(kurtosis < 2 - 2 / observation.symbols - 6 / np.sqrt(power.size))


def beyond_noise(unexplained: float, observation: Observation) -> bool:
    """The prefixes give the noise whatever was sent, so more than that means that the model is wrong."""
    return unexplained > 1.25 * observation.prefix_noise + _DISTORTION


def _misfit(solution: Solution) -> Floats:
    """[subcarrier]: how far each would move on its own, over what noise explains. Near 1 where all is well."""
    moves = np.abs(solution.step.channels - solution.channels) ** 2
    power = np.sum(np.abs(solution.channels) ** 2, axis=1, keepdims=True)
    return np.mean(moves / (solution.variance + _RIPPLE * power), axis=1)


def doubt(solution: Solution, mixture: Mixture) -> str | None:
    """Why the solution may be wrong; None when nothing says so."""
    observation, step, channels = solution.observation, solution.step, solution.channels
    margin = 1 + 5 / np.sqrt(observation.symbols)
    power = np.sum(np.abs(channels) ** 2, axis=1)
    if beyond_noise(solution.noise, observation):
        return "the signal does not fit the waveform"
    usual = np.median(step.noise)
    if np.any(step.noise > margin * 1.2 * usual + _DISTORTION * power):
        return "some subcarriers do not fit"
    if np.convolve(_misfit(solution), np.ones(3) / 3).max() > 6:
        return "some subcarriers do not fit"
    gram = channels.conj().T @ channels / len(channels)
    powers = gram.diagonal().real
    if powers.min() < 0.3 * solution.noise + 1e-3:
        return "a transmitter is lost in the noise"
    alike = np.abs(np.triu(gram, 1)) ** 2 / np.outer(powers, powers) > 0.999
    ratios = powers[:, None] / powers
    if np.any(alike & (np.abs(np.abs(np.log2(ratios)) - 2) < 0.1)):
        return "one transmitter of a larger constellation explains it too"
    usage = step.usage.mean(axis=0) * len(mixture.sent)
    if np.var(usage) > 0.02 + 3 * len(mixture.sent) / observation.received.size:
        return "the symbols are not equally common"
    return None
