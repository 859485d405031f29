"""A real Mosquitto that refuses messages, and the example rules under which it must not."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from paho.mqtt.client import topic_matches_sub

from edge.building.messages import moments_topic, packets_topic, survey_topic
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually
from tests.edge.daemon.publishing import CAPTURE, MODEL, fix_in, publishing
from tests.edge.daemon.running import EVENT, STATE, STATS, configured
from tests.mosquitto import GuardedMosquitto
from wavefix.doctor.checkup import check_all
from wavefix.web.live_state import TOPICS, LiveState

EXAMPLE = (Path(__file__).parents[3] / "docs/examples/mosquitto.acl").read_text()
USERS = ("cart7", "cart8", "hall", "locator", "installer", "viewer", "homeassistant", "omlox")
OWN_NODE_ONLY = "pattern write wavefix/node/%u/#\n"


@pytest.fixture
def example(tmp_path):
    with GuardedMosquitto(tmp_path, EXAMPLE, USERS) as broker:
        yield broker


@pytest.fixture
def client(example):
    """Logs a user in, and gives the connection and the topics of all that reaches it."""

    def log_in(user):
        connection = stack.enter_context(closing(Connection(BrokerSettings(**example.login(user)))))
        topics = set()
        connection.listen(["#"], lambda topic, *_: topics.add(topic))
        connection.start()
        own = f"wavefix/node/{user}/ready"
        eventually(lambda: connection.send_fresh(own, "1") and own in topics)
        return connection, topics

    with ExitStack() as stack:
        yield log_in


def hears(topics, *filters):
    return all(any(topic_matches_sub(each, topic) for topic in list(topics)) for each in filters)


def receiver(broker, folder):
    login = broker.login("cart7")
    return configured(folder, MODEL, CAPTURE, login.pop("broker"), stats_interval_s=0.2, **login)


def failures_of_doctor(config):
    flags = dict.fromkeys(["source", "model", "broker", "name", "tags"])
    findings = check_all(config, flags, 0.1)
    return [each.message for each in findings if (each.check, each.status) == ("broker", "failed")]


@pytest.mark.parametrize(("name", "target"), [("cart7", "cart7"), ("locator", "trolley")])
def test_the_example_lets_positions_reach_the_map_home_assistant_and_omlox(example, client, name, target):
    heard = {user: client(user)[1] for user in ("viewer", "homeassistant", "omlox", "hall")}
    source = example.guarded_url if name == "locator" else "intel5300://"
    with publishing(name, source, home_assistant=True, omlox_zone="z", **example.login(name)) as (
        publisher,
        connection,
    ):
        eventually(connection.connected.is_set)
        publisher.send_fixes([(target, fix_in("lab"))])
        connection.send_fresh(f"wavefix/node/{name}/stats", "{}")
        for_the_map = [f"wavefix/{topic}" for topic in TOPICS]
        eventually(lambda: hears(heard["viewer"], *for_the_map, f"wavefix/target/{target}/event"))
        for_home_assistant = [f"wavefix/target/{target}/state", f"wavefix/target/{target}/summary"]
        for_home_assistant += ["homeassistant/device/+/config", f"wavefix/node/{name}/status"]
        eventually(lambda: hears(heard["homeassistant"], *for_home_assistant))
        eventually(lambda: hears(heard["omlox"], f"/omlox/json/location_updates/pub/{target}"))
    assert not connection.refusals.listed()
    assert heard["hall"] == {"wavefix/node/hall/ready"}


def test_the_example_carries_a_survey_and_a_boards_moments(client):
    (board, at_board), (installer, at_installer) = client("hall"), client("installer")
    at_locator, settings = client("locator")[1], BrokerSettings()
    request, packets = survey_topic(settings, "trolley"), packets_topic(settings, "hall", "trolley")
    moments = moments_topic(settings, "hall", 3, "trolley")
    installer.send_fresh(request, "{}")
    board.send_fresh(packets, "{}")
    board.send_fresh(moments, "{}")
    eventually(lambda: request in at_board and {packets, moments} <= at_installer and moments in at_locator)


def test_the_example_lets_any_receiver_write_its_own_target_and_no_other(client):
    connection, _ = client("cart8")
    forbidden = [EVENT, "wavefix/node/cart7/status", "wavefix/survey/bed", "homeassistant/device/a/config"]
    for topic in ["wavefix/target/cart8/event", *forbidden]:
        connection.wait_for(connection.send_surely(topic, "{}"), 10)
    assert list(connection.refusals.listed()) == forbidden


@pytest.mark.slow
def test_refused_events_are_kept_and_reported_until_the_rules_are_mended(tmp_path):
    with GuardedMosquitto(tmp_path, "pattern readwrite wavefix/node/%u/#\n", USERS) as broker:
        heard, arguments = broker.subscribe(), receiver(broker, tmp_path)
        with daemon(*arguments) as process:
            stats = eventually(lambda: [s for s in heard.payloads(STATS) if EVENT in s["refused_topics"]], 60)
            assert stats[0]["refused_topics"] == {STATE: "Not authorized", EVENT: "Not authorized"}
            (failure,) = failures_of_doctor(arguments[1])
            assert f"{EVENT} (Not authorized)" in failure
            assert "It is keeping" in failure
            (live_state := LiveState()).note(STATS, heard.texts(STATS)[-1].encode(), False)
            assert EVENT in live_state.since(0).nodes[0][1].faults[0]
            broker.change_rules(EXAMPLE)
            eventually(lambda: heard.texts(STATE) and heard.texts(EVENT))
            eventually(lambda: heard.payloads(STATS)[-1]["refused_topics"] == {})
            process.terminate()
            log = process.stderr.read()
    assert heard.payloads(EVENT)[0]["type"] == "found"
    assert heard.payloads(EVENT)[0]["time"] < stats[0]["time"]
    assert log.count(f"refuses {EVENT}: Not authorized. The events are kept") == 1


def test_doctor_finds_a_refusal_with_no_node_running_and_no_right_to_read(tmp_path):
    with GuardedMosquitto(tmp_path, OWN_NODE_ONLY, USERS) as broker:
        config = receiver(broker, tmp_path)[1]
        (failure,) = failures_of_doctor(config)
        assert "wavefix/target/cart7/" in failure
        broker.change_rules(EXAMPLE)
        assert not failures_of_doctor(config)


def test_a_refused_target_holds_up_no_other_and_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.mqtt.outbox.RETRY_S", 0.1)
    zones = [f"zone {number}" for number in range(150)]  # their events are more than can be in flight
    with GuardedMosquitto(tmp_path, OWN_NODE_ONLY + "pattern write wavefix/target/bed/#\n", USERS) as broker:
        heard = broker.subscribe()
        with publishing("locator", broker.guarded_url, **broker.login("locator")) as (publisher, _):

            def pump():
                publisher.send_waiting_events()
                time.sleep(0.01)

            publisher.send_fixes([*(("cart7", fix_in(zone)) for zone in zones), ("bed", fix_in("lab"))])
            eventually(lambda: len(heard.texts("wavefix/target/bed/event")) == 2, step=pump)
            eventually(lambda: publisher.events_waiting == 2 * len(zones), step=pump)
            broker.change_rules(EXAMPLE)
            eventually(lambda: not publisher.events_waiting, step=pump)
        eventually(lambda: heard.payloads(EVENT)[-1]["type"] == "lost")
    assert [event["zone"] for event in heard.payloads(EVENT) if event["type"] == "enter"] == zones


@pytest.mark.slow
def test_doctor_for_a_building_names_a_node_whose_messages_are_refused(tmp_path):
    with GuardedMosquitto(tmp_path, OWN_NODE_ONLY, USERS) as broker, daemon(*receiver(broker, tmp_path)):
        heard = broker.subscribe()
        eventually(lambda: any(stats["refused_topics"] for stats in heard.payloads(STATS)), 60)
        flags = dict.fromkeys(["model", "broker", "name", "tags"]) | {"source": broker.url}
        assert any("The broker refuses cart7" in each.message for each in check_all(None, flags, 2))
