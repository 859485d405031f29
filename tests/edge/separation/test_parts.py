"""The estimator's parts, each against a plain computation of the same thing."""

import numpy as np
import pytest

from edge.separation.ambiguity import find_rivals
from edge.separation.delay_windows import DelayDomain, WindowChooser
from edge.separation.folding import fold
from edge.separation.labelling import equivalents, label, labellings
from edge.separation.mixture import Mixture, features
from edge.separation.subcarrier_fits import tournament
from edge.separation.waveform import Waveform
from tests.edge.separation.air import GUARDED, PLAIN, error_db, gaussian, multipath

MIXTURE, AXIS = Mixture(PLAIN.constellation, 2), DelayDomain(PLAIN)


def heard(rng, channels, noise, mixture=MIXTURE):
    """channels [row, transmitter] to samples [symbol, row]."""
    sent = rng.choice(mixture.constellation, (250, *channels.shape))
    return ((sent * channels).sum(axis=2) + np.sqrt(noise) * gaussian(rng, 250, len(channels))).astype(
        np.complex64
    )


def test_the_likelihood_is_that_of_a_gaussian_mixture(rng):
    channels = 0.7 * gaussian(rng, 9, 2)
    received = heard(rng, channels, 0.1)
    points = np.add.outer(np.outer(channels[:, 0], PLAIN.constellation), np.zeros(4))
    points = (points + np.outer(channels[:, 1], PLAIN.constellation)[:, None]).reshape(9, 16)
    density = np.exp(-(abs(received[..., None] - points) ** 2) / 0.1).mean(axis=2) / (np.pi * 0.1)
    step = MIXTURE.step(features(received), channels, 0.1)
    np.testing.assert_allclose(step.likelihood, np.log(density).mean(axis=0), atol=1e-3)
    assert (MIXTURE.step(features(received), step.channels, 0.1).likelihood > step.likelihood).all()


def test_an_outlier_pulls_on_nothing(rng):
    channels = np.array([[1, 0.4j]])
    received = heard(rng, channels, 1e-3)
    received[7] = 30
    np.testing.assert_allclose(MIXTURE.step(features(received), channels, 1e-3).channels, channels, atol=0.01)


def test_clear_symbols_give_the_variance_of_least_squares_and_a_fade_gives_more(rng):
    channels = np.array([[1, 0.5], [1, 0.03]], complex)
    variances = MIXTURE.variances(features(heard(rng, channels, 0.01)), channels, np.full(2, 0.01))
    np.testing.assert_allclose(variances[0], 0.01 / 250, rtol=0.3)
    assert variances[1, 1] > 10 * variances[0, 1]


def test_folding_changes_a_step_by_far_less_than_its_noise(rng):
    channels = 0.7 * gaussian(rng, 128, 2)
    table = features(heard(rng, channels, 0.003))
    whole = MIXTURE.step(table, channels, 0.003)
    points = fold(MIXTURE, table, channels)
    assert points.shape == (128, 5)
    np.testing.assert_allclose(MIXTURE.step(table, channels, 0.003).channels, whole.channels, atol=1e-4)
    folded = MIXTURE.step(table, channels, 0.003, points)
    assert np.quantile(abs(folded.channels - whole.channels) ** 2, 0.9) < 0.1 * 0.003 / 250


def test_a_tournament_solves_a_dense_subcarrier(rng):
    dense, channels = Mixture(Waveform(2, "16qam").constellation, 2), np.array([[0.75, 0.6 * np.exp(0.5j)]])
    fit = tournament(dense, features(heard(rng, channels, 3e-4, dense)), 3e-4, rng)
    assert abs(equivalents(fit.channels[0]) - channels).max(axis=1).min() < 0.01


def test_labelling_undoes_a_shuffle_of_every_subcarrier(rng):
    truth = multipath(rng, range(10))
    noisy = truth.T + 0.03 * gaussian(rng, 128, 2)
    shuffled = equivalents(noisy)[np.arange(128), rng.integers(32, size=128)]
    labelled, _ = label(shuffled, np.full((128, 2), 0.03**2), np.array([AXIS.paths(0, 9)] * 2), 16)
    assert error_db(labelled.T, truth) < -35


@pytest.mark.parametrize("waveform", [PLAIN, GUARDED])
def test_each_transmitter_gets_its_own_window(rng, waveform):
    truth = np.array([multipath(rng, delays, waveform)[0] for delays in ([2, 3, 4], [0, 1, 27])])
    noisy = truth + 0.003 * gaussian(rng, *truth.shape)
    windows = WindowChooser(DelayDomain(waveform)).choose(noisy.T, 0.003**2)
    assert [(window.first, window.last, len(window.shares)) for window in windows] == [(2, 4, 3), (0, 27, 28)]


def test_the_rivals_margins_are_their_gaussian_costs(rng):
    channels, variances = multipath(rng, range(4)).T, np.repeat(rng.uniform(1e-3, 1e-2, (128, 1)), 2, axis=1)
    windows = WindowChooser(AXIS).choose(channels, 1e-4)

    def cost(candidate):
        covariances = [window.paths @ window.paths.conj().T + np.diag(variances[:, 0]) for window in windows]
        pairs = zip(candidate.T, covariances, strict=True)
        return sum(np.vdot(each, np.linalg.solve(covariance, each)).real for each, covariance in pairs)

    rivals = find_rivals(channels, variances, windows)
    assert rivals.margins.shape == (len(labellings(2)[0]), 128)
    _, rival = next(rivals.closest(0.01, 10))
    assert rivals.margin(0.01) == pytest.approx(cost(rival) - cost(channels), rel=1e-4)
