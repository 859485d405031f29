import socket
from contextlib import closing

from firmware_bridge.live import feitcsi_udp
from firmware_bridge.sources import open_source
from tests.firmware_bridge.live.reading import WITHOUT_TIME, from_file, receive, stays_silent, warnings
from tests.firmware_bridge.samples import assert_same, records


def serve(source, server, datagrams):
    """Answer the latest command, as FeitCSI does. Returns the commands, and the packets that came through."""
    commands = []
    server.setblocking(False)
    try:
        while True:
            command, client = server.recvfrom(1024)
            commands.append(command)
    except BlockingIOError:
        return commands, receive(source, lambda datagram: server.sendto(datagram, client), datagrams)


def test_the_server_is_told_to_start_and_to_stop(udp):
    url = f"feitcsi://127.0.0.1:{udp.getsockname()[1]}?frequency=5180&channel-width=40&format=VHT"
    with closing(open_source(url)) as source:
        commands, live = serve(source, udp, [records("feitcsi")[0][:300], *records("feitcsi")])
        assert source.skipped.total() == 1
    assert commands == [b"feitcsi --mode measure --frequency 5180 --channel-width 40 --format VHT"]
    assert_same(live, from_file("feitcsi"))
    assert udp.recv(1024) == b"stop"


def test_a_server_that_restarts_is_asked_again(udp, monkeypatch, caplog):
    monkeypatch.setattr(feitcsi_udp, "SILENCE_S", 0.5)
    address = udp.getsockname()
    with closing(open_source(f"feitcsi://127.0.0.1:{address[1]}")) as source:
        serve(source, udp, records("feitcsi"))
        udp.close()
        assert source.read(0.7) == []
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as restarted:
            restarted.bind(address)
            assert stays_silent(source)
            commands, live = serve(source, restarted, records("feitcsi"))
            source.close()
    assert commands[-1] == b"feitcsi --mode measure"
    assert_same(live, from_file("feitcsi"), WITHOUT_TIME)
    assert len(warnings(caplog)) == 1
