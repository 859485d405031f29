"""What boards and locators cost: `python -m benchmarks.building [--tags N] [--seconds S]`. It needs Mosquitto.

Each locator is a real process, held to one core. The broker, the boards' messages and the subscriber get the others.
"""

import argparse
import heapq
import json
import os
import random
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import memory_mib, on_cores, processor_s, train, wavefix
from benchmarks.tables import print_header, print_row
from edge.building.messages import MomentsMessage
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually
from tests.edge.building.air import topic, windows_at
from tests.mosquitto import Mosquitto
from training.simulator.intel5300_bytes import intel5300_bytes
from wavefix import read_capture

_LOSS = 0.01  # of boards' messages; each makes its round wait for as long as it may
_WARM_UP_S = 3
_BOARD_TAGS = 100


def _send_crowd(
    boards: Connection, places: list[dict[str, MomentsMessage]], tags: int, seconds: int
) -> dict[str, list[float]]:
    """A window a second from every board for every tag. Returns when each tag's windows closed."""
    rng, start_s, closed_s = random.Random(0), time.monotonic(), defaultdict(list)
    due = sorted((start_s + rng.random(), tag) for tag in range(tags))
    while due[0][0] < start_s + seconds:
        when_s, tag = heapq.heapreplace(due, (due[0][0] + 1, due[0][1]))
        if when_s > time.monotonic():
            time.sleep(max(when_s - time.monotonic(), 0.002))
        closed_s[f"tag{tag}"].append(when_s)
        for index, (board, window) in enumerate(places[tag % len(places)].items()):
            if rng.random() > _LOSS:
                message = window.model_copy(update={"clock_s": when_s + 1000 * index, "interval_s": 1.0})
                boards.send_fresh(topic(board, f"tag{tag}"), message.to_json(), wait=True)
    return closed_s


def _crowd(folder: Path, model: Path, tags: int, locators: int, seconds: int) -> None:
    places = [windows_at(path) for path in sorted((folder / "site/test").iterdir())]
    cores = sorted(os.sched_getaffinity(0))
    heard: list[tuple[str, bytes, float]] = []
    with ExitStack() as stack:
        stack.enter_context(on_cores(slice(1, None)))
        broker = stack.enter_context(Mosquitto(folder))
        boards, subscriber = (
            stack.enter_context(closing(Connection(BrokerSettings(broker=broker.url)))) for _ in range(2)
        )
        subscriber.listen(
            ["wavefix/target/+/position", "wavefix/node/+/status"],
            lambda topic, payload, _: heard.append((topic, payload, time.monotonic())),
        )
        boards.start()
        subscriber.start()
        processes = [
            stack.enter_context(
                daemon(
                    *(
                        model,
                        "--source",
                        broker.url,
                        "--name",
                        f"locator{own}",
                        "--share",
                        f"{own}/{locators}",
                    ),
                    preexec_fn=lambda: os.sched_setaffinity(0, cores[:1]),
                    env=os.environ | {"STATE_DIRECTORY": str(folder / "state")},
                )
            )
            for own in range(1, locators + 1)
        ]
        eventually(lambda: sum(payload == b"online" for _, payload, _ in heard) == locators)
        pids = [process.pid for process in processes] + [broker.pid]
        before_s = np.array([processor_s(pid) for pid in pids])
        closed_s = _send_crowd(boards, places, tags, seconds)
        cost = (np.array([processor_s(pid) for pid in pids]) - before_s) / seconds
        time.sleep(1)
        mib = max(memory_mib(process.pid, "VmHWM") for process in processes)
    delays_s, nodes, first_s = [], defaultdict(set), min(times[0] for times in closed_s.values())
    fixes = [(json.loads(payload), at_s) for name, payload, at_s in heard if name.endswith("position")]
    for position, at_s in fixes:
        own_s = closed_s[position["target"]]
        nodes[position["target"]].add(position["node"])
        if at_s > first_s + _WARM_UP_S:
            delays_s.append(at_s - own_s[bisect_right(own_s, at_s) - 1])
    p50, p99, worst = 1e3 * np.quantile(delays_s, [0.5, 0.99, 1])
    print_row(
        tags,
        locators,
        f"{len(fixes)} of {sum(map(len, closed_s.values()))}",
        sum(len(own) == 1 for own in nodes.values()),
        f"{p50:.0f} / {p99:.0f} / {worst:.0f}",
        f"{cost[:-1].sum():.0%}",
        f"{mib:.0f}",
        f"{cost[-1]:.0%}",
    )


def _board(folder: Path, seconds: int) -> str:
    """A real board process, given a packet a second from each of many tags."""
    packets = read_capture(folder / "site/walk.dat")
    packets = packets[np.arange(_BOARD_TAGS * seconds) % len(packets)]
    addresses = [f"02:00:00:02:00:{tag:02x}" for tag in range(_BOARD_TAGS)]
    time_s, sender = np.arange(len(packets)) / _BOARD_TAGS, np.resize(addresses, len(packets))
    crowd = replace(packets, csi=packets.csi / 30, time_s=time_s, sender=sender)
    (folder / "crowd.dat").write_bytes(intel5300_bytes(crowd, np.random.default_rng(0)))
    listed = [f"--tag={address}=tag{tag}" for tag, address in enumerate(addresses)]
    sizes: list[int] = []
    with Mosquitto(folder) as broker, closing(Connection(BrokerSettings(broker=broker.url))) as subscriber:
        subscriber.listen(
            ["wavefix/node/+/moments/#"], lambda name, payload, _: sizes.append(len(name) + len(payload))
        )
        subscriber.start()
        with daemon("--source", folder / "crowd.dat", "--loop", "--broker", broker.url, *listed) as board:
            eventually(lambda: len(sizes) > _BOARD_TAGS)
            before_s, sent = processor_s(board.pid), len(sizes)
            time.sleep(seconds)
            each_ms = 1e3 * (processor_s(board.pid) - before_s) / (len(sizes) - sent)
    return (
        f"A board hearing {_BOARD_TAGS} tags at 1 Hz: {each_ms:.2f} ms of processor and {np.mean(sizes):.0f} bytes "
        f"a window ({packets.layout})."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument(
        "--model", type=Path, help="trained on `wavefix simulate --format intel5300`, to save time"
    )
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        wavefix("simulate", "-o", folder / "site", "--format", "intel5300")
        if not (model := arguments.model):
            model, zones = folder / "model", folder / "site/zones.geojson"
            train(folder / "site/survey.csv", model, zones, "--epochs", 4)
        print_header(
            ["Tags", "Locators"],
            "Fixes",
            "Tags with exactly one locator",
            "Delay, ms: p50 / p99 / worst",
            "Locators' share of a core",
            "Peak MiB",
            "Broker's share",
        )
        for tags, locators in (
            (arguments.tags // 10, 1),
            (arguments.tags, 1),
            (arguments.tags, 2),
            (2 * arguments.tags, 1),
        ):
            _crowd(folder, model, tags, locators, arguments.seconds)
        print("\n" + _board(folder, arguments.seconds))


if __name__ == "__main__":
    main()
