import socket
import time
from contextlib import closing

import pytest

from firmware_bridge.sources import open_source
from tests.firmware_bridge.live.reading import WITHOUT_TIME, from_file, receive, stays_silent, warnings
from tests.firmware_bridge.samples import PACKETS, assert_same, nexmon_datagram, only


@pytest.fixture
def send(udp):
    """Sends to the port of `udp`, also once that has made way for the source."""
    address = udp.getsockname()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as firmware:
        yield lambda datagram: firmware.sendto(datagram, address)


@pytest.fixture
def source(udp, send):
    port = udp.getsockname()[1]
    udp.close()
    with closing(open_source(f"nexmon://127.0.0.1:{port}")) as opened:
        yield opened


def test_datagrams_give_what_the_file_does_once_the_port_is_free(udp, send, caplog):
    with closing(open_source(f"nexmon://127.0.0.1:{udp.getsockname()[1]}")) as source:
        assert stays_silent(source)
        udp.close()
        for _ in range(2):
            assert stays_silent(source)
            datagrams = [b"", nexmon_datagram(0)[:100], *map(nexmon_datagram, range(PACKETS))]
            assert_same(receive(source, send, datagrams), from_file("nexmon"), WITHOUT_TIME)
        assert source.skipped == {"not a Nexmon datagram": 2, "length does not match the channel": 2}
    (warning,) = warnings(caplog)
    assert "Stop the other program" in warning


def test_a_frame_ends_with_silence_and_one_with_a_loss_is_dropped(source, send):
    datagrams = [nexmon_datagram(n, sequence=n, core=core) for n in range(3) for core in (0, 1)]
    del datagrams[2]
    for datagram in datagrams:
        send(datagram)
    assert only(receive(source, send, [], packets=2)).csi.shape == (2, 2, 1, 52)
    assert source.skipped == {"frame with a datagram missing": 1}


def test_packets_keep_their_time_of_arrival_when_read_late(source, send):
    assert stays_silent(source)  # the kernel takes a moment to start stamping
    for packet in range(2):
        send(nexmon_datagram(packet))
        time.sleep(0.05)
    first_s, second_s = only(receive(source, send, [], packets=2)).time_s
    assert second_s - first_s >= 0.049


def test_what_the_kernel_drops_is_counted(source, send):
    datagrams, sent, received = [nexmon_datagram(packet) for packet in range(PACKETS)], 20_000, 0
    for packet in range(sent):
        send(datagrams[packet % PACKETS])
    while batch := source.read(0.05):
        received += len(batch[0])
    receive(source, send, [nexmon_datagram(PACKETS)], packets=1)  # the count comes with the next datagram
    assert source.skipped["socket overflowed"] == sent - received > 0
