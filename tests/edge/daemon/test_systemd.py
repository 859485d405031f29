import socket
import threading
import time
from contextlib import suppress

import pytest

from firmware_bridge.live.source import Source
from tests.edge.daemon.running import in_thread


class Silent(Source):
    def __init__(self):
        self.turning = threading.Event()
        self.turning.set()

    def read(self, timeout_s):
        time.sleep(timeout_s)
        self.turning.wait()
        return []

    def close(self):
        pass


def test_ready_and_watchdog_come_without_broker_or_packets_and_stop_when_stuck(
    model_file, broker, tmp_path, monkeypatch
):
    broker.kill()
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(5)
        with in_thread(model_file, broker, source := Silent()):
            try:
                assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
                source.turning.clear()
                systemd.settimeout(1)
                with suppress(TimeoutError):
                    systemd.recv(99)  # one may have been on its way
                with pytest.raises(TimeoutError):
                    systemd.recv(99)
            finally:
                source.turning.set()
            assert systemd.recv(99) == b"WATCHDOG=1"
