"""Brokers and daemons that die without warning."""

import json
import random
import signal
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

from tests.commands import daemon, eventually
from tests.edge.daemon.running import EVENT, POSITION, STATS, configured
from tests.mosquitto import Mosquitto

RESTARTS = 20


def stored(folder):
    with closing(sqlite3.connect(next(folder.glob("*.sqlite")))) as database:
        return [
            json.loads(payload)
            for (payload,) in database.execute("SELECT payload FROM events ORDER BY number")
        ]


def test_no_recorded_event_is_lost_or_reordered(model_file, site, tmp_path, state_folder):
    rng, recorded = random.Random(0), []
    # The broker keeps what it has acknowledged, as one that building systems rely on must.
    durable = f"persistence true\npersistence_location {tmp_path}/\n"
    with Mosquitto(tmp_path, durable + "max_queued_messages 0\n") as broker:
        heard = broker.subscribe("-c", "-i", "lasting")
        arguments = configured(tmp_path, model_file, site / "walk.dat", broker.url, speed=8)
        for _ in range(RESTARTS // 2):
            with daemon(*arguments) as process:
                assert "Connected" in process.stderr.readline()
                for _ in range(2):
                    time.sleep(rng.uniform(0, 1.3))
                    # Under SIGKILL, Mosquitto itself can lose what it has just acknowledged.
                    broker.kill(signal.SIGTERM)
                    time.sleep(rng.uniform(0, 0.3))
                    broker.start()
                time.sleep(rng.uniform(0, 0.5))
            recorded += stored(state_folder)
        with daemon(*arguments) as process:
            assert "Connected" in process.stderr.readline()
            eventually(
                lambda: {each["id"] for each in recorded} <= {each["id"] for each in heard.payloads(EVENT)}
            )
            process.terminate()
            process.wait()
        assert not stored(state_folder)
        eventually(lambda: heard.payloads(EVENT)[-1]["type"] == "lost")
    events = list({event["id"]: event for event in heard.payloads(EVENT)}.values())
    assert recorded
    assert len(events) > 2 * RESTARTS
    assert len(set(heard.texts(EVENT))) == len(events)  # a repeat is the same to the letter
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    opened = []
    for event in events:
        if event["type"] in ("found", "enter"):
            opened.append((event["type"], event["zone"]))
        else:
            assert opened.pop() == ({"lost": "found", "leave": "enter"}[event["type"]], event["zone"])
    assert not opened


def test_it_starts_without_a_broker_and_never_replays_old_positions(model_file, site, broker, tmp_path):
    broker.kill()
    with daemon(
        *configured(tmp_path, model_file, site / "walk.dat", broker.url, stats_interval_s=0.5)
    ) as process:
        assert "cannot be reached" in process.stderr.readline()
        time.sleep(2)
        returned = datetime.now(UTC)
        broker.start()
        heard = broker.subscribe()
        eventually(lambda: heard.texts(POSITION) and heard.texts(STATS), timeout_s=5)
    assert min(datetime.fromisoformat(position["time"]) for position in heard.payloads(POSITION)) > returned
    assert heard.payloads(STATS)[0]["drops"]["position while the broker was away"] > 5
