"""The daemon against a real Mosquitto."""

import socket
import struct
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest

from edge.daemon.service import Service
from edge.daemon.settings import Settings
from firmware_bridge.live.netlink import DEFAULT_GROUP, NetlinkSource
from tests.commands import daemon, eventually, json_lines, wavefix

POSITION, EVENT, STATE = (f"wavefix/target/cart7/{leaf}" for leaf in ("position", "event", "state"))
STATUS = "wavefix/node/cart7/status"


def netlink_datagrams(content):
    while content:
        length = int.from_bytes(content[:2], "big")
        body, content = content[2 : 2 + length], content[2 + length :]
        connector = struct.pack("=IIIIHH", DEFAULT_GROUP, 1, 0, 0, length, 0)
        yield struct.pack("=IHHII", 36 + length, 3, 0, 0, 0) + connector + body


@contextmanager
def live_daemon(model, model_file, broker):
    """Yields the driver's end of the daemon's socket."""
    driver, connector = socket.socketpair(type=socket.SOCK_DGRAM)
    settings = Settings(model=model_file, source="intel5300://", broker=broker.url, name="cart7")
    stop = threading.Event()
    with driver, closing(NetlinkSource(connector, DEFAULT_GROUP)) as source:
        thread = threading.Thread(target=Service(settings, model, source, stop).run)
        thread.start()
        try:
            yield driver
        finally:
            stop.set()
            thread.join()


def xy(messages):
    return np.array([(message["x"], message["y"]) for message in messages])


@pytest.fixture(scope="module")
def located(model_file, site):
    return json_lines(wavefix("locate", model_file, site / "walk.dat").stdout)


def test_a_file_reaches_a_subscriber_whole_with_events_that_pair_up(model, model_file, site, broker, located):
    heard = broker.subscribe()
    wavefix(
        "run",
        model_file,
        "--source",
        site / "walk.dat",
        "--broker",
        broker.url,
        "--name",
        "cart7",
        "--speed",
        0,
    )
    eventually(lambda: heard.texts(STATUS) == ["online", "offline"])
    positions = heard.payloads(POSITION)
    assert xy(positions) == pytest.approx(xy(located))
    assert [position["seq"] for position in positions] == list(range(1, len(located) + 1))
    assert set(positions[0]) == set(located[0]) - {"file", "time_s"}
    assert (positions[0]["schema"], positions[0]["target"], positions[0]["model"]) == (1, "cart7", model.id)
    rooms = ["room-1-1", "room-1-2", "room-2-2", "room-2-1"]
    assert [(event["type"], event["zone"]) for event in heard.payloads(EVENT)] == [
        ("found", None),
        *[(kind, room) for room in rooms for kind in ("enter", "leave")],
        ("lost", None),
    ]
    latecomer = broker.subscribe()
    assert latecomer.texts(STATUS) == ["offline"]
    assert latecomer.payloads(STATE)[0]["present"] is False
    assert sorted(latecomer.payloads("wavefix/node/cart7/info")[0]["zones"]) == sorted(rooms)
    assert not latecomer.texts(POSITION)


def test_netlink_datagrams_give_the_files_positions_then_silence_gives_lost(
    model, model_file, site, broker, located
):
    heard = broker.subscribe()
    impatient = replace(model, manifest=model.manifest.model_copy(update={"lost_after_s": 1.0}))
    with live_daemon(impatient, model_file, broker) as driver:
        eventually(lambda: heard.texts(STATUS))
        for datagram in netlink_datagrams((site / "walk.dat").read_bytes()):
            driver.send(datagram)
        eventually(lambda: [event["type"] for event in heard.payloads(EVENT)][-2:] == ["leave", "lost"])
        assert heard.texts(STATUS) == ["online"]
    assert xy(heard.payloads(POSITION)) == pytest.approx(xy(located), abs=0.01)


@pytest.mark.parametrize(("ending", "exit_code"), [("terminate", 0), ("kill", -9)])
def test_status_goes_offline_however_it_ends(model_file, site, broker, ending, exit_code):
    heard = broker.subscribe()
    with daemon(
        model_file, "--source", site / "walk.dat", "--loop", "--broker", broker.url, "--name", "cart7"
    ) as process:
        eventually(lambda: len(heard.texts(POSITION)) > 2)
        getattr(process, ending)()
        assert process.wait(10) == exit_code
    eventually(lambda: heard.texts(STATUS) == ["online", "offline"])
