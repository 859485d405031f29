"""Several boards, real and misbehaving, over Mosquitto."""

import json
import threading
from contextlib import ExitStack, closing

import pytest

from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually, wavefix
from tests.wavefix.doctor.bench import examine, failure, said


def test_no_boards(broker):
    assert "No board is online" in failure(examine(source=broker.url))


@pytest.fixture
def building(broker, site, model, tmp_path):
    """Of the model's boards, one works, one is from the future, one is offline, and one was never started."""
    works, future, offline, absent = (link.sender for link in model.manifest.links)
    heard = broker.subscribe()
    (config := tmp_path / "board.toml").write_text("stats_interval_s = 0.2\nloop = true")
    options = ("--config", config, "--source", site / "walk.dat", "--broker", broker.url)
    for name, status in [(future, "online"), (offline, "offline")]:
        broker.publish(f"wavefix/node/{name}/status", status, "-r")
        broker.publish(f"wavefix/node/{name}/info", '{"role": "board", "version": "9"}', "-r")
    broker.publish("wavefix/node/junk/info", "[", "-r")
    with ExitStack() as stack:
        stack.enter_context(daemon(*options, "--name", works, "--tag", f"{works}=trolley"))
        stats = eventually(lambda: heard.payloads(f"wavefix/node/{works}/stats"))[0]
        connection, done = (
            stack.enter_context(closing(Connection(BrokerSettings(broker=broker.url)))),
            threading.Event(),
        )
        connection.start()

        def misbehave():
            while not done.wait(0.05):
                connection.send_fresh(f"wavefix/node/{future}/moments/0/bed", '{"schema": 2}')
                connection.send_fresh(
                    f"wavefix/node/{future}/stats", json.dumps(stats | {"time": "1970-01-01T00:00:00Z"})
                )

        (thread := threading.Thread(target=misbehave)).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield works, future, offline, absent


def test_each_board_gets_its_own_verdict(building, broker, model_file):
    works, future, offline, absent = building
    done = wavefix("doctor", "--source", broker.url, "--model", model_file, "--json", check=False)
    checks = json.loads(done.stdout)["checks"]
    (boards,) = [check["data"]["boards"] for check in checks if check["check"] == "boards"]
    assert {
        row["board"]: (row["online"], "trolley" in row["tags"], row["refused"] == {}) for row in boards
    } == {
        works: (True, True, True),
        future: (True, True, False),
        offline: (False, False, True),
    }
    lacking, skipped = [check["message"] for check in checks if check["status"] == "failed"]
    assert f"{offline} (offline), {absent} (never seen)" in lacking
    assert f"{future}: another version" in skipped
    (clocks,) = [check["message"] for check in checks if check["check"] == "clocks"]
    assert f"{future} is " in clocks
    assert " s behind" in clocks
    assert done.returncode == 1

    warnings = said(examine(source=broker.url), "warning")
    assert any(text.startswith(f"Offline: {offline}.") for text in warnings)
    assert any("No locator is online" in text for text in warnings)
