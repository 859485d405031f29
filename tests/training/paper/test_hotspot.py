"""The simulator against NYUSIM's parameters for an indoor hotspot without line of sight."""

import numpy as np
import pytest

from training.paper.hotspot import HotspotSender

HERE = np.zeros((1, 2))


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(0)
    return [HotspotSender(np.array([30.0, 0]), HERE[0], rng) for _ in range(1500)]


def spread(delay, power):
    return np.sqrt(np.cov(delay, aweights=power, ddof=0))


def published_draw(rng):
    """Delays in ns and powers, path by path, as NYUSIM's procedure has it."""
    clusters = 1 + rng.poisson(5.1)
    between = np.sort(rng.exponential(10.9, clusters))
    delays, powers, start, last = [], [], 0.0, 0.0
    for cluster in range(clusters):
        lone = clusters > 1 and rng.random() < 0.3
        within = np.sort(rng.exponential(22.7, 1 if lone else 1 + round(rng.exponential(5.3))))
        within -= within[0]
        if cluster:
            start += last + between[cluster] - between[0] + 6
        last = within[-1]
        shares = np.exp(-within / 9.2) * 10 ** (rng.normal(0, 6, len(within)) / 10)
        delays += list(start + within)
        powers += list(shares / shares.sum() * np.exp(-start / 23.6) * 10 ** (rng.normal(0, 10) / 10))
    return delays, powers


def test_path_loss_has_the_published_exponent_and_shadowing(sites):
    distance_m = np.array([1.0, 10, 100])
    places = np.column_stack([30 - distance_m, np.zeros(3)])
    loss_db = np.array([-10 * np.log10(site.paths(places)[1].sum(axis=1)) for site in sites])
    assert loss_db.mean(axis=0) == pytest.approx(61.4 + 27 * np.log10(distance_m), abs=0.8)  # 61.4 at 28 GHz
    assert loss_db.std(axis=0) == pytest.approx([9.8] * 3, rel=0.06)


def test_shadowing_decorrelates_over_six_metres(sites):
    loss_db = np.array([site.loss_db(np.array([[0.0, 0], [0, 1], [0, 6], [0, 18]])) for site in sites])
    assert np.corrcoef(loss_db.T)[0, 1:] == pytest.approx(np.exp(-np.array([1, 6, 18]) / 6), abs=0.07)


@pytest.mark.slow
def test_delay_spread_and_path_count_are_those_of_the_published_procedure(sites):
    rng = np.random.default_rng(1)
    paths = [[each[0] for each in site.paths(HERE)] for site in sites]
    ours_ns = [1e9 * spread(*each) for each in paths]
    published_ns = [spread(*published_draw(rng)) for _ in range(3000)]
    quantiles = [0.25, 0.5, 0.75, 0.9]
    assert np.quantile(ours_ns, quantiles) == pytest.approx(np.quantile(published_ns, quantiles), rel=0.1)
    assert np.mean([len(delay) for delay, _ in paths]) == pytest.approx(6.1 * (1 + 0.7 * 5.3), rel=0.05)
    assert [delay.min() for delay, _ in paths] == pytest.approx([30 / 299_792_458] * len(paths))


def test_a_place_keeps_its_channel_and_a_step_changes_it_little(sites):
    places = np.array([[0, 0], [0, 0], [1e-4, 0], [1, 0]])
    first, again, near, far = sites[0].response(places, np.linspace(-2e8, 2e8, 128))
    assert again == pytest.approx(first, rel=1e-4, abs=0)
    assert np.linalg.norm(near - first) < 0.1 * np.linalg.norm(first) < np.linalg.norm(far - first)
