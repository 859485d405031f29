import pytest

from firmware_bridge.live import replay


class FakeTime:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds


@pytest.fixture
def clock(monkeypatch):
    """The time by which captures are replayed. It passes only when a replay sleeps."""
    monkeypatch.setattr(replay, "time", FakeTime())
    return replay.time
