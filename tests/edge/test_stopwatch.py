import numpy as np
import pytest

from edge import stopwatch
from edge.stopwatch import stage_times, times_of


def test_fixes_share_the_laps_since_the_last_fix_and_waiting_is_left_out(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", iter([0, 10, 10.002, 20, 20.004, 20.005]).__next__)
    watch = stopwatch.Stopwatch()
    for _ in range(2):
        watch.resume(0.001)
        watch.lap("moments")
    watch.lap("network")
    watch.record(2)
    stages = {name: times.p50_ms for name, times in stage_times(watch.take_records()).items()}
    assert stages == pytest.approx({"decoding": 1, "moments": 3, "network": 0.5})
    assert stage_times(watch.take_records()) == {}


@pytest.mark.parametrize("size", [1, 2, 99, 100, 101, 1000])
def test_percentiles_agree_with_numpy(size):
    seconds = np.random.default_rng(size).random(size)
    expected = 1e3 * np.percentile(seconds, [50, 99, 100], method="inverted_cdf")
    assert list(vars(times_of(seconds.tolist())).values()) == pytest.approx(expected, abs=1e-4)
