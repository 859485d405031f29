"""The daemon's start-up time and memory, over millions of packets with stray senders among them.

It needs about 240 bytes of scratch disk a packet.
"""

import os
import socket
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from benchmarks.commands import started
from benchmarks.tables import print_header, print_row
from firmware_bridge.capture import Capture
from tests.commands import COMMAND
from tests.mosquitto import Mosquitto
from training.simulator.intel5300_bytes import intel5300_bytes

_PACKETS = 2_000_000
_STRAY_SENDERS = 10_000
_PACKETS_PER_S = 1000
_WARM_UP_PACKETS = 100_000


def _write_long_walk(walk: Path, path: Path, packets: int) -> None:
    """The walk over and over at a card's top rate; strays are spread through it, each with a new address."""
    (lap,) = next(iter(Capture(walk)))
    rng, laps = np.random.default_rng(0), -(-packets // len(lap))
    with path.open("wb") as file:
        for number, strays in enumerate(np.array_split(np.arange(_STRAY_SENDERS), laps)):
            sender = lap.sender.copy()
            sender[: len(strays)] = [
                (2**41 + 2**24 + int(each)).to_bytes(6, "big").hex(":") for each in strays
            ]
            time_s = (number * len(lap) + np.arange(len(lap))) / _PACKETS_PER_S
            file.write(intel5300_bytes(replace(lap, csi=lap.csi / 30, sender=sender, time_s=time_s), rng))


def run(bench: Bench) -> None:
    site, model = bench.simulated("intel5300", "--format", "intel5300")
    (folder := bench.scratch / "soak").mkdir()
    _write_long_walk(site / "walk.dat", folder / "long.dat", _PACKETS)
    (folder / "wavefix.toml").write_text('stats_interval_s = 0.5\nstate_dir = "."\nname = "soak"\n')
    with Mosquitto(folder) as broker, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        heard = broker.subscribe()
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        options = [
            "--config",
            folder / "wavefix.toml",
            "--source",
            folder / "long.dat",
            "--broker",
            broker.url,
        ]
        environment, start_s = os.environ | {"NOTIFY_SOCKET": str(folder / "notify")}, time.perf_counter()
        with started([*COMMAND, "run", model, *options, "--speed", 0], env=environment) as daemon:
            systemd.recv(99)
            ready_s = time.perf_counter() - start_s
            daemon.wait()
        seconds, stats = time.perf_counter() - start_s, heard.payloads("wavefix/node/soak/stats")
    warm = [each["rss_mib"] for each in stats if each["fixes"] * 0.2 * _PACKETS_PER_S >= _WARM_UP_PACKETS]
    print_header(
        ["Packets"], "Ready after", "Packets a second", f"Memory after {_WARM_UP_PACKETS:,}", "At the end"
    )
    print_row(
        f"{_PACKETS:,}",
        f"{ready_s:.2f} s",
        f"{round(_PACKETS / seconds, -3):,.0f}",
        f"{warm[0]} MiB",
        f"{warm[-1]} MiB",
    )
