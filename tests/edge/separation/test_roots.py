import numpy as np
import pytest

from edge.paper.mixing import mix
from edge.separation.roots import moment_roots, sort_roots

QPSK = np.exp(1j * np.pi * (0.25 + 0.5 * np.arange(4)))


def test_algorithm_1_is_exact_when_every_pair_of_symbols_comes_equally_often():
    h, g = np.array([1.1 + 0.3j, -0.2j]), np.array([0.4 - 0.5j, 0.9])
    roots = moment_roots(QPSK.repeat(4)[:, None] * h + np.tile(QPSK, 4)[:, None] * g)
    assert np.sort_complex(roots.T) == pytest.approx(np.sort_complex(np.array([h, g]).T ** 4))


def test_algorithm_2_is_the_papers_loop():
    roots = np.random.default_rng(0).normal(size=(2, 200, 2)).view(complex)[..., 0]
    ordered = [tuple(roots[:, 0])]
    for one, two in roots.T[1:]:
        h, g = ordered[-1]
        ordered.append(
            (one, two) if abs(one - h) + abs(two - g) < abs(two - h) + abs(one - g) else (two, one)
        )
    assert sort_roots(roots).T.tolist() == [list(pair) for pair in ordered]


def test_mixing_has_the_stated_signal_to_noise_ratio():
    received = mix(np.ones((2, 400), np.complex64), 0, np.random.default_rng(0))
    assert np.mean(np.abs(received) ** 2) == pytest.approx(4, rel=0.02)
