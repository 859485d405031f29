"""`doctor` and `survey` with a card that scans, and with ESPresense nodes on a real broker."""

import csv
import errno
import io
import threading
from contextlib import closing
from dataclasses import asdict

import pytest

from edge.building.survey_source import EspresenseSource
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from tests.edge.building.nodes import BEACON, STRANGER, report
from tests.firmware_bridge.live.card import Card
from tests.in_process import in_process
from wavefix.commands.survey import survey
from wavefix.doctor.checkup import check_all

NODES = {"hall": -60.5, "lab": -71.0, "store": -85.25}


@pytest.fixture
def nodes(broker):
    """The source of three nodes that report the beacon and a stranger's phone, and of one that is offline."""
    for node in [*NODES, "attic"]:
        broker.publish(f"espresense/rooms/{node}/status", "online" if node in NODES else "offline", "-r")
    stop = threading.Event()

    def publish():
        while not stop.wait(0.05):
            for node, level in NODES.items():
                connection.send_fresh(*report(node, level))
                connection.send_fresh(*report(node, -33, STRANGER))

    with closing(Connection(BrokerSettings(broker=broker.url))) as connection:
        connection.start()
        (thread := threading.Thread(target=publish)).start()
        yield f"espresense://127.0.0.1:{broker.port}"
        stop.set()
        thread.join()


def findings(source, tags=None, seconds=0.5):
    found = check_all(None, {"source": source, "broker": None, "tags": tags}, seconds)
    return [each for each in found if each.check != "clock"]


def test_doctor_lists_the_nodes_and_only_the_listed_tags(nodes):
    found = findings(nodes, [f"{BEACON}=keys", "irk:00ff=ann"])
    assert [(each.check, each.status, each.message) for each in found[1:]] == [
        ("boards", "warning", "3 of 4 nodes online:"),
        ("tags", "warning", "No node reported ann in 0 s."),
        ("tags", "ok", "1 tag heard: keys by 3 nodes."),
    ]
    assert "lab    online, hears keys at -71 dBm" in found[1].details
    assert "apple" not in str([asdict(each) for each in found + findings(nodes)])
    assert "same kind" in findings(nodes, [f"{STRANGER}=phone"])[2].message


def test_doctor_passes_a_locators_settings_before_there_is_a_model(nodes, tmp_path):
    (config := tmp_path / "wavefix.toml").write_text(f'source = "{nodes}"\ntags = {{ "{BEACON}" = "keys" }}')
    found = check_all(config, {"source": None, "broker": None}, 0.5)
    assert [each for each in found if each.status == "failed"] == []


def test_doctor_fails_on_a_broker_without_nodes(broker):
    assert findings(f"espresense://127.0.0.1:{broker.port}")[1].status == "failed"


def test_doctor_counts_a_cards_access_points_and_names_a_refusal(monkeypatch):
    card = Card(monkeypatch)
    monkeypatch.setattr("firmware_bridge.live.wifi_scan._KERNEL_TICK_S", 1)  # this card scans in no time
    found = findings("wifi://wlan0")
    assert [(each.check, each.status) for each in found] == [
        ("device", "ok"),
        ("packets", "ok"),
        ("senders", "ok"),
    ]
    assert found[2].message == "4 senders heard:"
    card.refusals = [errno.EPERM] * 10_000
    assert "CAP_NET_ADMIN" in findings("wifi://wlan0")[0].remedy


def test_a_survey_stores_each_nodes_levels_of_the_carried_tag_alone(nodes, tmp_path, monkeypatch):
    monkeypatch.setattr(EspresenseSource, "reading_interval_s", 0.2)
    monkeypatch.setattr(EspresenseSource, "reading_lag_s", 0.1)
    folder, flags = tmp_path / "site", ["--source", nodes, "--seconds", 0.1, "--tag", f"{BEACON}=keys"]
    in_process(survey, "--out", folder, *flags, typed="1 2\n")
    rows = list(csv.DictReader(io.StringIO((folder / "survey.csv").read_text("utf-8-sig"))))
    assert [(row["receiver"], row["warning"]) for row in rows] == [(node, "") for node in NODES]
    for row in rows:
        levels = {
            level for batch in Capture(folder / row["file"]) for each in batch for level in each.rssi_dbm
        }
        assert levels == {NODES[row["receiver"]]}
    with pytest.raises(WavefixError, match="failed"):
        in_process(survey, "--out", folder, *flags, typed="walk 0 0 to 5 0\n\n\n")
    with pytest.raises(WavefixError, match="which tag you carry"):
        in_process(survey, "--out", folder, "--source", nodes)
