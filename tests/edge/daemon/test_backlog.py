from edge.daemon.backlog import Backlog


def test_only_packets_that_queued_for_over_a_second_are_stale():
    backlog = Backlog()
    assert not backlog.is_stale(500.0, 10.0, 0.1)
    assert [backlog.is_stale(newest_s, 13.0, 0) for newest_s in (500.5, 501.5, 502.5)] == [True, True, False]


def test_a_slow_device_clock_or_one_that_restarted_is_no_backlog():
    backlog = Backlog()
    assert not any(backlog.is_stale(now_s * (1 - 2e-4), now_s, 0) for now_s in range(100_000))
    assert not backlog.is_stale(99_980, 100_060, 0.3)
