import pytest

from edge.clocks import MAX_LAG_S, Backlog


def test_packets_lag_by_how_long_they_queued():
    backlog = Backlog()
    assert backlog.lag_s(500.0, 10.0, 0.1) == 0
    lags_s = [backlog.lag_s(newest_s, 13.0, 0) for newest_s in (500.5, 501.5, 502.5)]
    assert lags_s == pytest.approx([2.5, 1.5, 0.5], abs=0.01)


def test_a_slow_device_clock_or_one_that_restarted_is_no_backlog():
    backlog = Backlog()
    assert max(backlog.lag_s(now_s * (1 - 2e-4), now_s, 0) for now_s in range(100_000)) < MAX_LAG_S
    assert backlog.lag_s(99_980, 100_060, 0.3) == 0
