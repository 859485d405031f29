"""The daemon on real Intel 5300 records from a socket: its share of a core, and its delay to a subscriber."""

import socket
import struct
import sys
import time

import numpy as np

from benchmarks.bench import Bench
from benchmarks.feeding import running
from benchmarks.tables import print_header, print_row
from edge.features.windows import DEFAULT_INTERVAL_S
from tests.edge.daemon.running import netlink_datagrams

_FLAT_OUT = 200_000  # more than it can take; the sender waits for it
_SECONDS_AT_RATE = {0: 19, 100: 9, 1000: 59, 20_000: 9, _FLAT_OUT: 9}  # each ends just before its stats come
_USUAL_STATS_S = 10
_TIME_US, _TX, _RATE_FLAGS = 37, 46, 56  # bytes into a datagram
_QUEUE_BYTES = 2**21  # as the daemon asks of the kernel's socket


def _records(bench: Bench) -> list[bytearray]:
    """Those that fit the model, so that every packet is work."""
    content = b"".join(path.read_bytes() for path in bench.test_captures("hummingboard")[::6])
    return [
        bytearray(each) for each in netlink_datagrams(content) if each[_TX] == 2 and each[_RATE_FLAGS] & 8
    ]


def _row(bench: Bench, records: list[bytearray], per_s: int, seconds: float) -> None:
    driver, connector = socket.socketpair(type=socket.SOCK_DGRAM)
    driver.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _QUEUE_BYTES)

    def send(number: int) -> None:
        record = records[number % len(records)]
        time_us = number * 10**6 // per_s if per_s < _FLAT_OUT else time.monotonic_ns() // 1000
        struct.pack_into("<I", record, _TIME_US, time_us % 2**32)
        driver.send(record)

    command = [
        sys.executable,
        "-m",
        "benchmarks.on_socket",
        connector.fileno(),
        "run",
        bench.model("hummingboard"),
    ]
    command += ["--source", "intel5300://"]
    with (
        driver,
        connector,
        running(bench.scratch, command, _USUAL_STATS_S, pass_fds=[connector.fileno()]) as daemon,
    ):
        fed = daemon.feed(send, per_s, seconds)
        received_s, mib, drops = daemon.received_s("/position"), daemon.peak_mib, daemon.next_stats()["drops"]
    delays = ["", ""]
    if 0 < per_s < _FLAT_OUT:
        per_window = round(per_s * DEFAULT_INTERVAL_S)
        delays_s = [
            heard - sent
            for heard, sent in zip(received_s, fed.sent_s[per_window - 1 :: per_window], strict=False)
        ]
        delays = [f"{each * 1e3:.1f} ms" for each in np.quantile(delays_s, [0.5, 0.99])]
    rate = f"{round(len(fed.sent_s) / fed.seconds, -2):,.0f}" + " (flat out)" * (per_s == _FLAT_OUT)
    print_row(
        rate,
        sum(drops.values()),
        len(received_s),
        f"{fed.core_share:.{1 if per_s else 2}%}",
        *delays,
        f"{mib:.0f} MiB",
    )


def run(bench: Bench) -> None:
    records = _records(bench)
    print_header(
        ["Packets a second"], "Dropped", "Positions", "Share of a core", "Delay: p50", "p99", "Peak memory"
    )
    for per_s, seconds in _SECONDS_AT_RATE.items():
        _row(bench, records, per_s, seconds)
