"""The demo in a terminal: a walk, as a subscriber receives it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Empty, Queue

import numpy as np

from edge.features.windows import DEFAULT_INTERVAL_S
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from firmware_bridge.errors import WavefixError
from training.survey.survey import Recording, read_walk
from wavefix.demo.broker import HOST, embedded_broker
from wavefix.demo.steps import finish, start, trained_site

_TARGET = "cart7"
_PRINT_ONE_IN = 4
_CONNECT_S = 10

_Message = tuple[str, bytes]  # topic and payload


def run_demo() -> None:
    messages: Queue[_Message] = Queue()
    with trained_site() as folder, embedded_broker() as port:
        walk = Recording(folder / "demo/walk.dat", read_walk(folder / "demo/walk.csv"))
        broker = f"mqtt://{HOST}:{port}"
        with closing(Connection(BrokerSettings(broker=broker))) as subscriber:
            subscriber.listen(
                [f"wavefix/target/{_TARGET}/#"], lambda topic, data, _: messages.put((topic, data))
            )
            subscriber.start()
            subscriber.connected.wait(_CONNECT_S)
            options = f"--source demo/walk.dat --broker {broker} --name {_TARGET} --speed 3"
            daemon = start(folder, f"run site.wavefix {options}")
            try:
                errors_m = _show(_until_ended(daemon, messages), walk)
            finally:
                daemon.terminate()
            finish(daemon)
    if not errors_m:
        raise WavefixError("the demo's subscriber received no position.")
    print(
        f"\n{len(errors_m)} positions received, with a mean error of {np.mean(errors_m):.2f} m (simulated)."
    )


def _until_ended(daemon: "subprocess.Popen[bytes]", messages: Queue[_Message]) -> Iterator[_Message]:
    while daemon.poll() is None or not messages.empty():
        with suppress(Empty):
            yield messages.get(timeout=0.2)


def _show(messages: Iterator[_Message], walk: Recording) -> list[float]:
    """Print what the subscriber receives; returns each position's error in metres."""
    errors_m: list[float] = []
    for topic, data in messages:
        payload = json.loads(data)
        if topic.endswith("/event"):
            print(f"{'':8}event: {payload['type']} {payload['zone'] or ''}".rstrip(), flush=True)
        if not topic.endswith("/position"):
            continue
        time_s = payload["seq"] * DEFAULT_INTERVAL_S  # the simulated senders never pause
        for true_x, true_y in walk.truth(np.array([time_s]))[1]:
            if not errors_m:
                print(
                    f"\n{'time':>6}  {'received x, y':>14}  {'true x, y':>14}  {'error':>7}  {'radius':>7}  zone"
                )
            errors_m.append(float(np.hypot(payload["x"] - true_x, payload["y"] - true_y)))
            if len(errors_m) % _PRINT_ONE_IN == 1:
                print(
                    f"{time_s:4.1f} s  {payload['x']:7.2f}{payload['y']:7.2f}  {true_x:7.2f}{true_y:7.2f}  "
                    f"{errors_m[-1]:5.2f} m  {payload['radius_m']:5.2f} m  {payload['zone']}",
                    flush=True,
                )
    return errors_m
