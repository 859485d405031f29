"""What subscribers get, against the published schemas."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from tests.commands import daemon, eventually, wavefix
from tests.edge.daemon.running import POSITION, STATS, configured
from tests.schemas import schema_files

DOCS = Path(__file__).parents[3] / "docs"


def test_the_published_schemas_are_current():
    """`python -m tests.schemas docs/schemas` writes them anew."""
    assert {path.name: path.read_text() for path in (DOCS / "schemas").iterdir()} == schema_files()


def test_every_message_fits_its_schema(model_file, site, broker, tmp_path):
    heard = broker.subscribe()
    more = {"publish_channel": True, "home_assistant": True, "omlox_zone": "hall", "stats_interval_s": 0.5}
    with daemon(*configured(tmp_path, model_file, site / "walk.dat", broker.url, **more)):
        eventually(lambda: len(heard.texts(STATS)) > 2)
    kinds = set()
    for message in list(heard.messages):
        if message["topic"].startswith("wavefix/"):
            kinds.add(name := message["topic"].rpartition("/")[2] + ".json")
            payload = message["payload"] if name == "status.json" else json.loads(message["payload"])
            jsonschema.validate(payload, json.loads((DOCS / "schemas" / name).read_text()))
    assert kinds == set(schema_files()) - {"moments.json", "packets.json", "survey.json"}  # see test_building
    rates = [rate for stats in heard.payloads(STATS) for rate in stats["packets_per_s"].values()]
    assert np.median(rates) == pytest.approx(9.5, abs=4)
    assert np.shape(heard.payloads("wavefix/target/cart7/channel")[0]["links"][0]["amplitude_db"]) == (
        3,
        1,
        30,
    )
    assert len(heard.texts("wavefix/target/cart7/summary")) == 1
    location = heard.payloads("/omlox/json/location_updates/pub/cart7")[0]
    position = next(
        each for each in heard.payloads(POSITION) if each["time"] == location["timestamp_generated"]
    )
    assert location["position"] == {"type": "Point", "coordinates": [position["x"], position["y"]]}
    assert (location["source"], location["provider_type"], location["provider_id"]) == (
        "hall",
        "wifi",
        "cart7",
    )


def test_home_assistant_is_told_of_the_device_until_it_is_switched_off(model_file, site, broker, tmp_path):
    def retained_after(**more):
        wavefix(
            "run",
            *configured(
                tmp_path, model_file, site / "test/0000.dat", broker.url, loop=False, speed=0, **more
            ),
        )
        return {each["topic"]: each["payload"] for each in broker.subscribe().messages if each["retain"]}

    retained = retained_after(home_assistant=True, name="cart 7")
    (device,) = [
        json.loads(text) for topic, text in retained.items() if topic.startswith("homeassistant/device/")
    ]
    enabled = [part for part in device["components"].values() if part.get("enabled_by_default", True)]
    assert [part["name"] for part in enabled] == ["Zone", "Presence"]
    assert {device["availability_topic"], *(part["state_topic"] for part in enabled)} <= set(retained)
    assert not any(topic.startswith("homeassistant") for topic in retained_after(name="cart 7"))


def test_the_example_subscriber_prints_positions_and_events(model_file, site, broker, tmp_path):
    command = [sys.executable, DOCS / "examples/subscriber.py", "127.0.0.1", str(broker.port)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber,
        daemon(*configured(tmp_path, model_file, site / "walk.dat", broker.url, speed=10)),
    ):
        lines = [subscriber.stdout.readline() for _ in range(60)]
        subscriber.kill()
    assert any(line.startswith("cart7 is at") for line in lines)
    assert any("cart7 enter room-" in line for line in lines)
