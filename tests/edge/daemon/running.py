"""A daemon named cart7, in this process or its own."""

import json
import socket
import struct
import threading
from contextlib import closing, contextmanager

from edge.daemon.model_keeper import ModelKeeper
from edge.daemon.receiver import ReceiverNode
from edge.settings import Settings
from firmware_bridge.live.netlink import DEFAULT_GROUP, NetlinkSource

POSITION, EVENT, STATE = (f"wavefix/target/cart7/{leaf}" for leaf in ("position", "event", "state"))
STATUS, INFO, STATS = (f"wavefix/node/cart7/{leaf}" for leaf in ("status", "info", "stats"))


def netlink_datagrams(content):
    at = 0
    while at < len(content):
        length = int.from_bytes(content[at : at + 2], "big")
        connector = struct.pack("=IIIIHH", DEFAULT_GROUP, 1, 0, 0, length, 0)
        yield struct.pack("=IHHII", 36 + length, 3, 0, 0, 0) + connector + content[at + 2 : at + 2 + length]
        at += 2 + length


@contextmanager
def in_thread(model_file, broker, source, **more):
    settings = Settings(model=model_file, source="intel5300://", broker=broker.url, name="cart7", **more)
    stop = threading.Event()
    with closing(source):
        thread = threading.Thread(
            target=ReceiverNode(settings, ModelKeeper(settings, threading.Event()), source, stop).run
        )
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def on_a_socket(model_file, broker, **more):
    """Yields the driver's end of the daemon's socket."""
    driver, connector = socket.socketpair(type=socket.SOCK_DGRAM)
    with driver, in_thread(model_file, broker, NetlinkSource(connector, DEFAULT_GROUP), **more):
        yield driver


def configured(folder, model_file, source, broker_url, **more):
    """The arguments for a daemon that loops over a file, with further settings."""
    settings = {
        "model": model_file,
        "source": source,
        "broker": broker_url,
        "name": "cart7",
        "loop": True,
    } | more
    lines = [
        f"{key} = {json.dumps(value, default=str, separators=(',', '='))}" for key, value in settings.items()
    ]
    (folder / "wavefix.toml").write_text("\n".join(lines))
    return "--config", folder / "wavefix.toml"
