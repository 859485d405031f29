import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.clock import SteadyClock

S = 10**6


@pytest.mark.parametrize(
    ("readings_us", "wraps", "elapsed_s"),
    [
        pytest.param([2**32 - S, S], True, [0, 2], id="wrap"),
        pytest.param([2**31 - S, -(2**31) + S], True, [0, 2], id="printed as signed"),
        pytest.param([500 * S, S, 2 * S], True, [0, 0, 1], id="restart"),
        pytest.param([500 * S, 50 * S, 501 * S], True, [0, 0, 1], id="one stray reading"),
        pytest.param([S, 3000 * S], True, [0, 2999], id="long silence"),
        pytest.param([S, 5001 * S], False, [0, 5000], id="64 bits"),
        pytest.param([S, 1_700_000_000 * S, 1_700_000_001 * S], False, [0, 0, 1], id="clock set"),
    ],
)
def test_elapsed_time(readings_us, wraps, elapsed_s):
    times_s = SteadyClock(wraps=wraps).seconds(np.array(readings_us))
    assert times_s[0] == readings_us[0] / S
    np.testing.assert_allclose(times_s - times_s[0], elapsed_s)


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1, max_size=20), st.integers(0, 20), st.booleans())
def test_time_never_goes_back_however_the_readings_are_batched(readings, split, wraps):
    readings, clock = np.array(readings, np.uint64), SteadyClock(wraps=wraps)
    times_s = np.concatenate([clock.seconds(readings[:split]), clock.seconds(readings[split:])])
    np.testing.assert_array_equal(times_s, SteadyClock(wraps=wraps).seconds(readings))
    assert (np.diff(times_s) >= 0).all()
