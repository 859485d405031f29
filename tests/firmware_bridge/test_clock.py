import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.clock import LiveClock, SteadyClock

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


def timed_live(device_s, host_s):
    """The times that single packets are given, and whether the clock was held to be stuck at each."""
    clock, time_s, stuck = LiveClock(), [], []
    for reading_s, now_s in zip(device_s, host_s, strict=True):
        time_s.append(reading_s + clock.shift_s(reading_s, reading_s, now_s))
        stuck.append(clock.is_stuck)
    return np.array(time_s), np.array(stuck)


@pytest.mark.parametrize("jumps", [True, False])
def test_the_host_times_a_stuck_clock_until_it_runs_again(jumps):
    true_s = np.arange(0, 30, 0.1)
    device_s = np.where(true_s < 20, np.minimum(true_s, 10), true_s - (0 if jumps else 9.9))
    time_s, stuck = timed_live(device_s, 5000 + true_s)
    unnoticed = (true_s > 10) & (true_s < 11.15)
    np.testing.assert_allclose(time_s[~unnoticed], true_s[~unnoticed], atol=1e-6)
    assert stuck[(true_s > 11.15) & (true_s < 19.95)].all()
    assert not stuck[true_s > 20.05].any()


def test_a_slow_senders_stuck_clock_is_noticed_at_its_second_packet():
    assert timed_live([7, 7, 7], [100, 130, 160])[0].tolist() == [7, 37, 67]


def test_a_running_clock_is_left_alone_however_late_its_packets_are_read():
    device_s = [1, 1, 1, 1.1, 1.2, 9]
    time_s, stuck = timed_live(device_s, [50, 50.1, 50.2, 55, 55, 58])
    assert (time_s.tolist(), stuck.any()) == (device_s, False)
