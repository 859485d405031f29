"""A socket pair stands in for the kernel's connector."""

import errno
import os
import socket
import struct
from contextlib import closing

import pytest

from firmware_bridge.live import netlink
from firmware_bridge.sources import open_source
from tests.firmware_bridge.live.reading import from_file, receive, stays_silent, warnings
from tests.firmware_bridge.samples import assert_same, stream


def datagram(body, group=26):
    return (
        struct.pack("=IHHII4IHH", 36 + len(body), 3, 0, 0, 0, group, 1, 0, 0, len(body), 0) + body + bytes(3)
    )


def datagrams(group=26):
    data = stream("intel5300")
    while data:
        end = 2 + int.from_bytes(data[:2], "big")
        yield datagram(data[2:end], group)
        data = data[end:]


class FailingOnce(socket.socket):
    code = None

    def recvmsg(self, *sizes):
        code, self.code = self.code, None
        if code:
            raise OSError(code, os.strerror(code))
        return super().recvmsg(*sizes)


@pytest.fixture
def make_pair():
    made = []

    def make():
        kernel, connector = socket.socketpair(type=socket.SOCK_DGRAM)
        made.extend([kernel, FailingOnce(fileno=connector.detach())])
        return made[-2:]

    yield make
    for end in made:
        end.close()


def test_datagrams_give_what_the_file_does(make_pair):
    kernel, connector = make_pair()
    connector.code = errno.ENOBUFS
    strays = [b"", next(datagrams(group=1)), next(datagrams())[:40]]
    with closing(netlink.NetlinkSource(connector, 26)) as source:
        assert stays_silent(source)
        assert_same(receive(source, kernel.send, [*strays, *datagrams()]), from_file("intel5300"))
        assert source.skipped == {"socket overflowed": 1, "not a whole datagram from the card": 3}
    assert connector.fileno() == -1


def test_a_refusal_and_a_broken_socket_are_logged_once_and_retried(make_pair, monkeypatch, caplog):
    available = []

    def open_connector(group):
        assert group == 27
        if not available:
            raise OSError(errno.EPERM, "Operation not permitted")
        return available.pop()

    monkeypatch.setattr(netlink, "open_connector", open_connector)
    (_, broken), (kernel, connector) = make_pair(), make_pair()
    broken.code = errno.ENODEV
    with closing(open_source("intel5300://?group=27")) as source:
        assert stays_silent(source)
        available.extend([connector, broken])
        assert stays_silent(source)
        assert_same(receive(source, kernel.send, datagrams(27)), from_file("intel5300"))
    refusal, breakage = warnings(caplog)
    assert "CAP_NET_ADMIN" in refusal
    assert "netlink group 27" in breakage
