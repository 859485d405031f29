"""The daemon's start-up time and memory, over millions of packets with stray senders among them.

Run as `python -m benchmarks.soak [PACKETS]`. It needs Mosquitto, and about 240 bytes of scratch disk a packet.
"""

import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import wavefix
from firmware_bridge.capture import Capture
from tests.mosquitto import Mosquitto
from training.simulator.intel5300_bytes import intel5300_bytes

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


def main() -> None:
    packets = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
    with TemporaryDirectory() as scratch, Mosquitto(folder := Path(scratch)) as broker:
        wavefix("simulate", "-o", folder / "site", "--format", "intel5300")
        wavefix(
            "train",
            folder / "site/survey.csv",
            "-o",
            folder / "model",
            "--zones",
            folder / "site/zones.geojson",
            "--epochs",
            3,
        )
        _write_long_walk(folder / "site/walk.dat", folder / "long.dat", packets)
        (folder / "wavefix.toml").write_text('stats_interval_s = 0.5\nstate_dir = "."\nname = "soak"\n')
        options = [
            "--config",
            folder / "wavefix.toml",
            "--source",
            folder / "long.dat",
            "--broker",
            broker.url,
        ]
        heard = broker.subscribe()
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(folder / "notify"))
            start_s = time.perf_counter()
            command = [sys.executable, "-m", "wavefix", "run", folder / "model", *options, "--speed", "0"]
            with subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": str(folder / "notify")}):
                systemd.recv(99)
                ready_s = time.perf_counter() - start_s
        seconds = time.perf_counter() - start_s
        stats = heard.payloads("wavefix/node/soak/stats")
        positions = len(heard.texts("wavefix/target/soak/position"))
    warm = [each["rss_mib"] for each in stats if each["fixes"] * 0.2 * _PACKETS_PER_S >= _WARM_UP_PACKETS]
    print(
        f"Ready in {ready_s:.2f} s. {packets:,} packets in {seconds:.0f} s gave {positions:,} positions.\n"
        f"Memory: {warm[0]:.1f} MiB after {_WARM_UP_PACKETS:,} packets, {warm[-1]:.1f} at the end, "
        f"{max(warm):.1f} at most.\n"
        f"Left out: {stats[-1]['drops']}"
    )


if __name__ == "__main__":
    main()
