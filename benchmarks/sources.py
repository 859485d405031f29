"""Each live source, through a real daemon to a subscriber, at a usual rate and at ten times that.

A stand-in plays each device. Cards feed a board that hears a tag, which needs no model of that card; radios feed a
receiver, which separates their blocks.
"""

import os
import socket
import struct
import sys
import time
import tty
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import zmq

from benchmarks.bench import Bench
from benchmarks.feeding import running
from benchmarks.tables import print_header, print_row
from edge.separation.waveform import Waveform
from firmware_bridge.iq.recording import IqRecording
from firmware_bridge.screening import LONGEST_CYCLE
from tests.commands import COMMAND
from tests.edge.daemon.running import netlink_datagrams
from tests.firmware_bridge import writers
from tests.firmware_bridge.samples import esp32_line, nexmon_datagram, time_us
from tests.mosquitto import free_port

_SECONDS = 3
_UDP_PAYLOAD_BYTES = 1472


class Device(NamedTuple):
    url: str
    send: Callable[[int], object]  # a packet or a block, given the device's clock in microseconds
    program: tuple[object, ...] = tuple(COMMAND)
    descriptors: tuple[int, ...] = ()


def _in_turn(make: Callable[[int], bytes]) -> Iterator[bytes]:
    """Enough different records, over and over, that they are not taken for frozen CSI."""
    return cycle([make(packet) for packet in range(2 * LONGEST_CYCLE)])


def _stamped(record: bytes, offset: int, clock_us: int) -> bytes:
    return record[:offset] + struct.pack("<I", clock_us) + record[offset + 4 :]


@contextmanager
def _intel5300(_: Path) -> Iterator[Device]:
    def datagrams(packet: int) -> list[bytes]:
        csi = writers.smooth_channel(packet, 3, 2, range(30))
        return list(netlink_datagrams(writers.intel(csi, sender=writers.SENDER)))

    frame, records = datagrams(0)[0], _in_turn(lambda packet: datagrams(packet)[1])
    driver, connector = socket.socketpair(type=socket.SOCK_DGRAM)
    with driver, connector:
        yield Device(
            "intel5300://",
            lambda clock_us: (driver.send(frame), driver.send(_stamped(next(records), 37, clock_us))),
            (sys.executable, "-m", "benchmarks.on_socket", connector.fileno()),
            (connector.fileno(),),
        )


@contextmanager
def _atheros(scratch: Path) -> Iterator[Device]:
    records = _in_turn(
        lambda packet: writers.atheros(writers.smooth_channel(packet, 3, 2, writers.HT20), length_last=True)
    )
    os.mkfifo(path := scratch / "CSI_dev")
    with path.open("r+b", buffering=0) as node:
        yield Device(f"atheros://{path}", lambda clock_us: node.write(_stamped(next(records), 0, clock_us)))
    path.unlink()


@contextmanager
def _nexmon(_: Path) -> Iterator[Device]:
    datagrams, port = _in_turn(nexmon_datagram), free_port(socket.SOCK_DGRAM)
    with socket.socket(type=socket.SOCK_DGRAM) as firmware:
        yield Device(
            f"nexmon://127.0.0.1:{port}", lambda _: firmware.sendto(next(datagrams), ("127.0.0.1", port))
        )


@contextmanager
def _esp32(_: Path) -> Iterator[Device]:
    lines = _in_turn(lambda packet: esp32_line(packet).replace(b"%d" % time_us(packet), b"%d", 1))
    board, port = os.openpty()
    tty.setraw(port)
    with os.fdopen(board, "wb", 0) as console, os.fdopen(port, "rb"):
        yield Device(
            f"esp32://{os.ttyname(port)}",
            lambda clock_us: console.write(next(lines) % clock_us),
        )


@contextmanager
def _feitcsi(_: Path) -> Iterator[Device]:
    records = _in_turn(lambda packet: writers.feitcsi(writers.smooth_channel(packet, 2, 1, writers.HT20)))
    clients: list[tuple[str, int]] = []

    def send(clock_us: int) -> None:
        clients[:] = clients or [server.recvfrom(999)[1]]
        server.sendto(_stamped(next(records), 88, clock_us), clients[0])

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        yield Device(f"feitcsi://127.0.0.1:{server.getsockname()[1]}", send)


@contextmanager
def _zeromq(blocks: Iterator[bytes]) -> Iterator[Device]:
    with zmq.Context() as context, context.socket(zmq.PUB) as radio:
        radio.linger = 0
        port = radio.bind_to_random_port("tcp://127.0.0.1")
        yield Device(f"iq+zmq://127.0.0.1:{port}", lambda _: radio.send(next(blocks)))


@contextmanager
def _udp(blocks: Iterator[bytes]) -> Iterator[Device]:
    def send(_: int) -> None:
        block = next(blocks)
        for start in range(0, len(block), _UDP_PAYLOAD_BYTES):
            radio.sendto(block[start : start + _UDP_PAYLOAD_BYTES], address)

    address = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        yield Device(f"iq+udp://127.0.0.1:{address[1]}", send)


def _row(
    bench: Bench, playing: AbstractContextManager[Device], role: list[object], rates: tuple[int, int]
) -> None:
    cells = []
    with ExitStack() as stack:
        device = stack.enter_context(playing)
        command = [*device.program, "run", *role, "--source", device.url]
        daemon = stack.enter_context(running(bench.scratch, command, pass_fds=device.descriptors))
        for per_s in rates:
            fed = daemon.feed(lambda _: device.send(time.monotonic_ns() // 1000 % 2**32), per_s, _SECONDS)
            cells += [f"{per_s:,}", f"{fed.core_share:.1%}"]
        drops = daemon.next_stats()["drops"]
        messages = [
            each
            for each in daemon.heard.messages
            if "/moments/" in each["topic"] or "/position" in each["topic"]
        ]
        print_row(
            f"`{device.url.partition(':')[0]}`",
            *cells,
            len(messages),
            sum(drops.values()),
            f"{daemon.peak_mib:.0f} MiB",
        )


def run(bench: Bench) -> None:
    print_header(
        ["Source"],
        *("Packets or blocks a second", "Share of a core") * 2,
        "Windows in all",
        "Dropped in all",
        "Peak memory",
    )
    for card in (_intel5300, _atheros, _nexmon, _esp32, _feitcsi):
        _row(bench, card(bench.scratch), [f"--tag={writers.SENDER}=tag"], (100, 1000))
    site, model = bench.simulated(
        "iq", "--format", "sigmf", "--width", 3, "--depth", 3, "--test-points", 1, epochs=1
    )
    waveform = Waveform()
    blocks = IqRecording(site / "walk.sigmf-meta", waveform.assumed_rate_hz).blocks(
        waveform.block_shape, Counter()
    )
    walk = [block.samples[: waveform.block_samples].tobytes() for block in blocks]
    for radio in (_zeromq, _udp):
        _row(bench, radio(cycle(walk)), [model], (5, 50))
