import numpy as np
import pytest

from edge import stopwatch
from edge.stopwatch import stage_times, times_of


def test_fixes_share_the_time_of_each_stage_and_an_inner_stage_is_not_counted_twice(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", iter([10, 10.002, 10.003, 10.007]).__next__)
    watch = stopwatch.Stopwatch()
    watch.add("decoding", 0.002)
    assert watch.timed("moments", watch.timed("network", abs))(-1) == 1
    watch.record(2)
    stages = {name: times.p50_ms for name, times in stage_times(watch.take_records()).items()}
    assert stages == pytest.approx({"decoding": 1, "moments": 3, "network": 0.5})
    assert stage_times(watch.take_records()) == {}


@pytest.mark.parametrize("size", [1, 2, 99, 100, 101, 1000])
def test_percentiles_agree_with_numpy(size):
    seconds = np.random.default_rng(size).random(size)
    expected = 1e3 * np.percentile(seconds, [50, 99, 100], method="inverted_cdf")
    assert list(vars(times_of(seconds.tolist())).values()) == pytest.approx(expected, abs=1e-4)
