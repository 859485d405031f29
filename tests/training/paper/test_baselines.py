import numpy as np
import pytest
from scipy.stats import norm

from edge.paper.mixing import mix_and_tell
from edge.separation.roots import fourth_root, sort_roots
from training.paper import ipos
from training.paper.detection import labelled_like, labelled_on_each_subcarrier, symbol_error_rate
from training.paper.initial_solution import hypotheses, initial_solution
from training.paper.pilots import Pilots


def channels_of(taps):
    return np.fft.fft(np.divide(taps, np.linalg.norm(taps, axis=-1, keepdims=True)), 128).astype(np.complex64)


PAIR = channels_of([[1, 0.2j, 0.1], [0.3 + 0.7j, -0.1, 0.2]])


def test_the_symbol_error_rate_is_the_textbooks():
    # The second sender is so much weaker that the two make 16-QAM, unevenly spaced: only it is ever wrong.
    channels = np.array([[4.0], [0.5]], np.complex64).repeat(400, axis=1)
    received, sent = mix_and_tell(channels, 22, np.random.default_rng(0))
    per_axis = norm.sf(0.5 / np.sqrt(16.25 * 10**-2.2))
    expected = (1 - (1 - per_axis) ** 2) / 2
    assert symbol_error_rate(received, channels, np.array(sent)) == pytest.approx(expected, rel=0.03)


def test_labelling_settles_one_order_and_turn_unless_helped_on_each_subcarrier():
    blind = PAIR[::-1] * [[1j], [-1]]
    assert labelled_like(blind, PAIR) == pytest.approx(PAIR)
    blind[:, 100:] = 1j * blind[::-1, 100:]
    assert np.abs(labelled_like(blind, PAIR) - PAIR)[:, 100:].min() > 0.1
    assert labelled_on_each_subcarrier(blind, PAIR) == pytest.approx(PAIR, abs=1e-6)


def test_one_hypothesis_undoes_a_crossing_that_sorting_misses():
    line = np.linspace(-1, 1, 64) + 0.005j
    fourth = np.array([2 + line, 2 - line])
    assert not np.allclose(sort_roots(fourth), fourth)
    assert [np.allclose(each, fourth) for each in hypotheses(sort_roots(fourth))].count(True) == 1


def test_the_initial_solution_finds_two_short_channels():
    received, _ = mix_and_tell(PAIR, 30, np.random.default_rng(0))
    assert np.mean(np.abs(labelled_like(initial_solution(received, 3), PAIR) - PAIR) ** 2) < 0.01
    assert labelled_like(fourth_root(PAIR**4), PAIR) == pytest.approx(PAIR, abs=1e-5)


def test_pilots_reach_their_closed_form_errors():
    rng = np.random.default_rng(0)
    channels = channels_of(rng.normal(size=(500, 2, 3, 2)).view(complex)[..., 0])
    pilots = Pilots(channels)
    heard = [pilots.hear(each, 0.1, rng) for each in channels]
    lines = np.array([pilots.least_squares(each) for each in heard]) - channels
    mmse = np.array([pilots.mmse(each, 0.1) for each in heard]) - channels
    assert np.mean(np.abs(lines[..., 2:126]) ** 2) == pytest.approx(0.1 * 11 / 16, rel=0.05)
    assert np.mean(np.abs(mmse) ** 2) == pytest.approx(0.1 * 3 / 32, rel=0.1)  # 3 taps from 32 pilots


def test_ipos_cleaning_removes_noise_spikes_and_strays():
    rng = np.random.default_rng(0)
    noisy = np.abs(PAIR) + rng.normal(0, 0.05, (20, 2, 128))
    cleaned = ipos.clean(noisy**4)
    assert np.std(cleaned + 1 - np.abs(PAIR).ravel()) < 0.03
    assert ipos.hampel(np.array([1.0, 2, 3, 40, 5, 6, 7])).tolist() == [1, 2, 3, 5, 5, 6, 7]
    cleaned[7] *= -1
    assert np.flatnonzero(~ipos.typical(cleaned, np.zeros((20, 2)))).tolist() == [7]
