import numpy as np
import pytest

from training.radio_map.gaussian_process import fit_radio_map


def field(xy):
    """The level and the bearing of a sender at (2, 3)."""
    offset = xy - [2, 3]
    distance = np.sqrt(np.sum(offset**2, axis=1) + 1.5**2)
    return np.column_stack([-25 * np.log10(distance), 5 * np.cos(np.pi * offset[:, 1] / distance)])


@pytest.mark.slow
@pytest.mark.parametrize("side", [10, 25], ids=["exact", "inducing points"])
def test_the_map_is_closer_to_the_truth_than_the_survey_and_knows_its_own_error(side):
    rng = np.random.default_rng(0)
    points, places = (
        np.indices((side, side)).reshape(2, -1).T.astype(float),
        rng.uniform(0, side - 1, (500, 2)),
    )
    measured = field(points) + rng.normal(0, 1, (len(points), 2))
    radio_map = fit_radio_map(points, measured, places, 1.0)
    assert np.std(radio_map.values - field(places), axis=0).max() < 0.55
    assert np.std(radio_map.left_out - measured, axis=0) == pytest.approx(1.1, abs=0.15)


def test_left_out_points_show_no_pattern_in_noise():
    rng = np.random.default_rng(0)
    points, noise = rng.uniform(0, 6, (36, 2)), rng.normal(size=(36, 200))
    assert np.std(fit_radio_map(points, noise, points, 1.0).left_out - noise) >= 0.98
