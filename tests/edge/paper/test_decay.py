import numpy as np
import pytest

from edge.paper.decay import Decay

BANDS = {
    "whole": np.arange(-64, 64),
    "hole at the centre": np.r_[-58:-1, 2:59],
    "two halves": np.r_[-58:-5, 6:59],
}


def two_paths(bins, gain, taps):
    """The power at each tap, with the floor as its unit."""
    channel = (1 + gain * np.exp(-2j * np.pi * taps * bins / (np.ptp(bins) + 1))) / np.hypot(1, gain)
    return 10 ** Decay(bins.astype(float))(channel[None].astype(np.complex64))[0] - 1


@pytest.mark.parametrize(("band", "taps"), [*((band, 14) for band in BANDS), ("whole", 29)])
def test_a_weak_late_echo_shows_at_its_delay_and_level_with_nothing_before_it(band, taps):
    power = two_paths(BANDS[band], 0.1, taps)
    from_direct = np.arange(len(power)) - power.argmax()
    direct, echo = abs(from_direct) < 5, abs(from_direct - taps) < 5
    assert 10 * np.log10(power[echo].sum() / power[direct].sum()) == pytest.approx(-20, abs=0.7)
    assert power[~direct & ~echo].max() < 1


def test_few_tones_keep_the_paths_in_place_as_an_echo_passes_half_their_period():
    direct = [two_paths(np.arange(-15, 15), 0.1, taps).argmax() for taps in (14, 16)]
    assert abs(direct[0] - direct[1]) <= 2
