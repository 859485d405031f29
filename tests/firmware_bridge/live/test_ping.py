"""Pings go to the loopback address only."""

import errno
import math
import socket
import time
from contextlib import closing

import dpkt
import pytest

from firmware_bridge.errors import WavefixError
from firmware_bridge.live import ping
from firmware_bridge.live.ping import Pinger
from tests.commands import eventually
from tests.firmware_bridge.live.reading import warnings


def started(rate_hz):
    pinger = Pinger("127.0.0.1", rate_hz)
    try:
        pinger.start()
    except WavefixError as error:
        pytest.skip(str(error))
    return closing(pinger)


def test_replies_come_and_no_faster_than_asked():
    start_s = time.monotonic()
    with started(100) as pinger:
        eventually(lambda: pinger.replies >= 20)
    assert pinger.replies <= pinger.sent <= 100 * (time.monotonic() - start_s) + 1


def test_an_unreachable_host_is_logged_once_and_retried(monkeypatch, caplog):
    failures = [OSError(errno.ENETUNREACH, "Network is unreachable")] * 3

    class Unplugged(socket.socket):
        def connect(self, address):
            if failures:
                raise failures.pop()
            super().connect(address)

    monkeypatch.setattr(socket, "socket", Unplugged)
    monkeypatch.setattr(ping, "_RETRY_S", 0.05)
    with started(100) as pinger:
        eventually(lambda: pinger.replies)
    (warning,) = warnings(caplog)
    assert "Network is unreachable" in warning


def test_a_missing_permission_comes_with_its_remedy(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(socket, "socket", refuse)
    with closing(Pinger("127.0.0.1", 10)) as pinger, pytest.raises(WavefixError, match="ping_group_range"):
        pinger.start()


@pytest.mark.parametrize(
    ("identifier", "sequence"), [(0, 0), (0xF7FF, 0), (0xFFFF, 0xFFFF), (0x1234, 0xF000)]
)
def test_the_checksum_is_right(identifier, sequence):
    assert dpkt.in_cksum(ping._echo_request(identifier, sequence)) == 0


@pytest.mark.parametrize(
    ("host", "rate_hz"),
    [("", 10), ("a b", 10), ("a..b", 10), ("::1", 10), *[("127.0.0.1", r) for r in (0, 1001, math.nan)]],
)
def test_bad_settings_are_refused(host, rate_hz):
    with pytest.raises(WavefixError, match="ping"):
        Pinger(host, rate_hz)
