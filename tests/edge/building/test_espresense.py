"""ESPresense nodes as boards, through a real broker. The levels are a real office's."""

import csv
import json
import math
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge.building.espresense import EspresenseFeed, NodeReport, as_board_message
from edge.building.multi_target import MultiTargetLocator
from edge.loading import load_model_for_boards
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings, Settings, load_settings
from firmware_bridge.errors import SettingsError
from tests.commands import daemon, eventually
from tests.edge.building.nodes import BEACON, STRANGER, report, reports_of
from tests.mosquitto import GuardedMosquitto, Mosquitto

SETTINGS = Settings(model="m", source="espresense://hub", tags={BEACON: "keys"})
WALK = "straight_01.csv"


@pytest.fixture(scope="module")
def office(shared):
    return shared / "sites/ble-office"


@pytest.fixture(scope="module")
def office_model(office, made_once):
    return made_once("ble-office", "train", office / "survey.csv", "--epochs", 8)


def through_broker(broker, messages, drops, settings=None):
    """What a feed makes of these messages."""
    with (
        closing(Connection(settings or BrokerSettings(broker=broker.url))) as listener,
        closing(Connection(BrokerSettings(broker=broker.url))) as nodes,
    ):
        broker.publish("espresense/rooms/hall/status", "online", "-r")
        feed, reports = EspresenseFeed(listener, SETTINGS.tags, drops), []
        listener.start()
        nodes.start()
        eventually(lambda: feed.is_online and nodes.connected.is_set())
        for message in [*messages, report("last", -50)]:
            nodes.send_fresh(*message, wait=True)
        eventually(lambda: reports.extend(feed.take(0.1)) or (reports and reports[-1].node == "last"))
    return reports[:-1]


def located(model_file, reports):
    """The fixes, and when the tag was lost, on a clock that is turned 50 ms at a time."""
    locator = MultiTargetLocator(SETTINGS, load_model_for_boards(model_file), Counter())
    waiting, fixes, lost_s = reports[::-1], [], []
    for now_s in np.arange(0, reports[-1].arrived_s + 30, 0.05).tolist():
        come = []
        while waiting and waiting[-1].arrived_s <= now_s:
            come.append(as_board_message(waiting.pop(), SETTINGS))
        fixes += [fix for named in locator.fixes(locator.add(come, now_s)) for _, fix in named]
        lost_s += [now_s] * len(locator.forget_silent(now_s))
    return fixes, lost_s


def errors_m(fixes, path_file):
    time_s, x_m, y_m = np.loadtxt(path_file, delimiter=",", skiprows=1).T
    truth = [(np.interp(fix.time_s, time_s, x_m), np.interp(fix.time_s, time_s, y_m)) for fix in fixes]
    return np.array([math.dist((fix.x_m, fix.y_m), xy) for fix, xy in zip(fixes, truth, strict=True)])


@pytest.mark.parametrize("every_s", [5, 0])
def test_a_real_walk_gives_positions(broker, office, office_model, every_s):
    sent = reports_of(office / "walks" / WALK, every_s)
    messages = [report(node, level, device) for _, node, level in sent for device in (BEACON, STRANGER)]
    heard = through_broker(broker, messages, Counter())
    # The walk is published at once, and its own times are put back.
    reports = [each._replace(arrived_s=time_s) for each, (time_s, *_) in zip(heard, sent, strict=True)]
    fixes, lost_s = located(office_model, reports)
    errors = errors_m(fixes, office / "paths" / WALK)
    assert len(fixes) > sent[-1][0]  # over one a second
    assert errors.mean() < 4  # the floor's centre gives 5
    assert np.mean(errors <= [fix.radius_m for fix in fixes]) > 0.8
    assert not any(fix.missing or fix.after_loss for fix in fixes)
    assert lost_s == [pytest.approx(sent[-1][0] + 20, abs=0.2)]


def test_a_node_that_stops_is_missed_after_two_reports_and_age_widens_the_radius(office, office_model):
    sent = reports_of(office / "points/00.csv", 5, smoothing_s=15)
    loudest = max(sent, key=lambda each: each[2])[1]
    kept = [
        NodeReport(node, "keys", level, at_s) for at_s, node, level in sent if node != loudest or at_s < 20
    ]
    last_s = max(each.arrived_s for each in kept if each.node == loudest)
    fixes, _ = located(office_model, kept)
    assert not any(fix.missing for fix in fixes if fix.time_s < last_s + 11)
    assert all(fix.missing == (loudest,) for fix in fixes if fix.time_s > last_s + 13)
    assert min(fix.radius_m for fix in fixes) > 2  # reports are 2.5 s old on average


def test_the_radius_covers_a_tag_that_the_nodes_smoothing_trails(office, office_model, tmp_path):
    """A simulated walk at 0.6 m/s: each second has the readings of the nearest surveyed point."""
    with (office / "survey.csv").open() as file:
        points = {(float(row["x"]), float(row["y"])): row["file"] for row in csv.DictReader(file) if row["x"]}
    log, path = ["time_s,receiver,rssi_dbm"], ["time_s,x,y"]
    for second in range(50):
        place = (18 - abs(0.6 * second - 15), 8.5)
        nearest = points[min(points, key=lambda point: math.dist(point, place))]
        log += [line for line in (office / nearest).read_text().splitlines() if line.startswith(f"{second}.")]
        path.append(f"{second + 0.5},{place[0]},{place[1]}")
    (tmp_path / "log.csv").write_text("\n".join(log))
    (tmp_path / "path.csv").write_text("\n".join(path))
    sent = reports_of(tmp_path / "log.csv", 5, smoothing_s=15)
    fixes, _ = located(office_model, [NodeReport(node, "keys", level, at_s) for at_s, node, level in sent])
    assert np.mean(errors_m(fixes, tmp_path / "path.csv") <= [fix.radius_m for fix in fixes]) > 0.85


def test_retained_malformed_and_deeper_messages_are_ignored(broker):
    topic, payload = report("hall", -70.25)
    broker.publish(*report("hall", -40), "-r")
    bad = ["", "[]", "{", '{"rssi": "-70"}', '{"rssi": true}', " " * 5000 + payload]
    messages = [(topic, each) for each in [*bad, "{}", '{"rssi": 0}', '{"rssi": NaN}', payload]]
    heard = through_broker(broker, [*messages, (f"{topic}/battery", payload)], drops := Counter())
    assert [each[:3] for each in heard] == [("hall", "keys", -70.25)]
    assert drops == {"malformed": 6, "no level": 1, "impossible level": 2}


def test_the_example_access_rules_let_a_locator_read_the_nodes(tmp_path):
    rules = (Path(__file__).parents[3] / "docs/examples/mosquitto.acl").read_text()
    with GuardedMosquitto(tmp_path, rules, ["locator"]) as broker:
        login = BrokerSettings(**broker.login("locator"))
        assert through_broker(broker, [report("hall", -70)], Counter(), login)


@pytest.mark.parametrize("has_own_broker", [False, True])
def test_the_daemon_follows_only_the_listed_tag(broker, tmp_path, office, office_model, has_own_broker):
    levels = {node: level for _, node, level in reports_of(office / "points/00.csv", 5, smoothing_s=15)}
    for node in levels:
        broker.publish(f"espresense/rooms/{node}/status", "offline" if node == "sensor10" else "online", "-r")
    (tmp_path / "other").mkdir()
    (config := tmp_path / "wavefix.toml").write_text('name = "locator"\nstats_interval_s = 0.2')
    flags = [
        "--config",
        config,
        "--source",
        f"espresense://127.0.0.1:{broker.port}",
        "--tag",
        f"{BEACON}=keys",
    ]
    with Mosquitto(tmp_path / "other") as other:
        seen = (other if has_own_broker else broker).subscribe()
        with daemon(office_model, *flags, *["--broker", other.url] * has_own_broker) as process:
            stats = "wavefix/node/locator/stats"
            eventually(lambda: ["sensor10"] in [each["missing_senders"] for each in seen.payloads(stats)])
            for node, level in levels.items():
                broker.publish(*report(node, level, STRANGER))
                broker.publish(*report(node, level))
            position = eventually(lambda: seen.payloads("wavefix/target/keys/position"))[0]
            process.terminate()
            log = process.stderr.read()
    assert math.dist((position["x"], position["y"]), (5.17, 4.39)) < 4
    published = json.dumps([each for each in seen.messages if not each["topic"].startswith("espresense/")])
    assert not [word for word in ("apple", "iBeacon", "c3000012ab34") if word in published + log]


def settings_of(source="espresense://hub", **flags):
    return load_settings(None, {"model": "m", "source": source, "tags": ["irk:00ff=ann"]} | flags)


@pytest.mark.parametrize(
    ("typed", "device"),
    [(BEACON.upper(), BEACON), (STRANGER, STRANGER), ("C3:00:00:12:AB:34", "c3000012ab34"), ("Keys", "Keys")],
)
def test_ids_are_spelt_as_the_nodes_do(typed, device):
    assert settings_of(tags=[f"{typed}=keys"]).tags == {device: "keys"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"tags": None}, "no tag is listed"),
        ({"tags": ["+=all"]}, "no device's id"),
        ({"tags": ["irk:00ff=irk:00ff"]}, "names are published"),
        ({"source": "espresense://"}, "--source: must be espresense://HOST:PORT"),
        ({"source": "espresense://ann:secret@hub"}, "--source: must hold no user name"),
    ],
)
def test_bad_settings_are_refused(flags, cause):
    with pytest.raises(SettingsError, match=cause):
        settings_of(**flags)


def test_the_login_goes_only_to_the_broker_that_it_is_for():
    assert settings_of("espresense://hub:1884").broker == "mqtt://hub:1884"
    assert settings_of(broker="mqtts://hub", username="ann").nodes_broker.username == "ann"
    other = settings_of(broker="mqtts://cloud", username="ann", password_file="p").nodes_broker
    assert (other.broker, other.username, other.password_file) == ("mqtt://hub", None, None)
