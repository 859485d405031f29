import socket
import threading

import pytest

from firmware_bridge.live import device


@pytest.fixture(autouse=True)
def _quick_retries_and_no_threads_left(monkeypatch):
    monkeypatch.setattr(device, "RETRY_S", 0.02)
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


@pytest.fixture
def udp():
    """A socket on a free loopback port."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as bound:
        bound.bind(("127.0.0.1", 0))
        bound.settimeout(5)
        yield bound
