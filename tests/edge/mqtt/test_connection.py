"""Brokers that are old or frozen, and two nodes of one name."""

import os
import signal
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest

from edge.mqtt.connection import Connection
from edge.mqtt.messages import Stats
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually
from tests.edge.daemon.publishing import CAPTURE, MODEL, fix_in, publishing
from tests.edge.daemon.running import EVENT, POSITION, STATS, STATUS, configured
from tests.mosquitto import GuardedMosquitto
from wavefix.demo.broker import HOST, embedded_broker
from wavefix.doctor.broker import check_stats
from wavefix.web.live_state import LiveState


def fixes_from(*publishers):
    """One step of `eventually`: each sends a fix whose x is its own place in the list."""

    def step():
        for place, publisher in enumerate(publishers):
            publisher.send_fixes([("cart7", fix_in(f"zone {place}", place))])
            publisher.send_waiting_events()
        time.sleep(0.2)

    return step


@pytest.mark.slow
def test_a_broker_that_speaks_only_mqtt_3_gets_positions_and_events():
    pytest.importorskip("amqtt")
    topics = set()
    with (
        embedded_broker() as port,
        closing(Connection(BrokerSettings(broker=f"mqtt://{HOST}:{port}"))) as viewer,
    ):
        viewer.listen(["wavefix/#"], lambda topic, *_: topics.add(topic))
        viewer.start()
        eventually(lambda: viewer.send_fresh("wavefix/ready", "1") and topics)
        with publishing(broker=f"mqtt://{HOST}:{port}") as (publisher, connection):
            eventually(
                lambda: {POSITION, EVENT} <= topics and not publisher.events_waiting,
                step=fixes_from(publisher),
            )
            assert not connection.reports_refusals


def test_messages_arrive_whole_with_or_without_mqtt_5_properties(broker):
    arrived = []
    broker.publish("old", "kept", "-r")
    with closing(Connection(BrokerSettings(broker=broker.url))) as connection:
        connection.listen(["#"], lambda *message: arrived.append(message))
        connection.start()
        eventually(lambda: arrived)
        broker.publish("é" * 200, "")
        broker.publish("new", "typed", "-V", "5", "-D", "publish", "content-type", "text/plain")
        eventually(lambda: len(arrived) == 3)
    assert arrived == [("old", b"kept", True), ("é" * 200, b"", False), ("new", b"typed", False)]


def test_positions_from_while_the_broker_was_frozen_never_arrive(broker):
    heard = broker.subscribe()
    with publishing(broker=broker.url) as (publisher, connection):
        step = fixes_from(publisher)
        eventually(lambda: heard.texts(POSITION), step=step)
        os.kill(broker.pid, signal.SIGSTOP)
        frozen = datetime.now(UTC)
        time.sleep(0.1)
        eventually(lambda: connection.complaint == "does not answer", 8, step)
        thawed = datetime.now(UTC)
        os.kill(broker.pid, signal.SIGCONT)

        def times():
            return [datetime.fromisoformat(position["time"]) for position in heard.payloads(POSITION)]

        eventually(lambda: times()[-1] > thawed, step=step)
        assert not [each for each in times() if frozen < each < thawed]
        assert heard.texts(STATUS)[-1] == "online"
        assert connection.reports_refusals


def test_a_broker_that_is_frozen_at_the_start_is_not_taken_for_an_older_one(broker):
    os.kill(broker.pid, signal.SIGSTOP)
    with publishing(broker=broker.url) as (_, connection):
        time.sleep(5.5)  # past the patience of the name's enquiry, and then that for MQTT 5
        os.kill(broker.pid, signal.SIGCONT)
        eventually(connection.connected.is_set)
        assert connection.reports_refusals


def test_a_second_node_of_one_name_waits_until_the_first_has_gone(broker, tmp_path, monkeypatch, caplog):
    heard = broker.subscribe()
    with ExitStack() as first_host, ExitStack() as second_host:
        first, holder = first_host.enter_context(publishing(broker=broker.url, state_dir=tmp_path / "1"))
        eventually(lambda: heard.texts(STATUS))
        second, waiter = second_host.enter_context(publishing(broker=broker.url, state_dir=tmp_path / "2"))
        eventually(lambda: waiter.complaint)
        eventually(lambda: len(heard.texts(POSITION)) > 8, step=fixes_from(first, second))
        assert {position["x"] for position in heard.payloads(POSITION)} == {0}
        assert heard.texts(STATUS) == ["online"]
        assert holder.is_name_wanted
        assert not second.events_waiting
        assert "already has a running node called cart7" in caplog.text
        first_host.close()
        monkeypatch.setattr("edge.mqtt.broker._NAME_KEPT_S", 0.1)
        eventually(waiter.connected.is_set)


def test_the_holder_of_a_name_reports_a_second_node_for_doctor_and_the_map(broker, tmp_path):
    heard = broker.subscribe()
    with daemon(*configured(tmp_path, MODEL, CAPTURE, broker.url, stats_interval_s=0.2)):
        assert not eventually(lambda: heard.payloads(STATS), 60)[0]["duplicate_name"]
        with publishing(broker=broker.url, state_dir=tmp_path):
            eventually(lambda: heard.payloads(STATS)[-1]["duplicate_name"])
    (finding,) = check_stats(Stats.model_validate_json(heard.texts(STATS)[-1]))
    assert (finding.status, finding.remedy) == ("failed", "Give each its own `name`.")
    (live_state := LiveState()).note(STATS, heard.texts(STATS)[-1].encode(), False)
    assert any("same name" in fault for fault in live_state.since(0).nodes[0][1].faults)


def test_a_status_left_online_by_a_power_cut_does_not_keep_the_name(broker):
    broker.publish(STATUS, "online", "-r")
    with publishing(broker=broker.url) as (_, connection):
        eventually(connection.connected.is_set)
        assert not connection.is_name_taken


@pytest.mark.slow
def test_two_of_one_name_that_cannot_hear_each_other_both_fall_silent(tmp_path):
    with (
        GuardedMosquitto(tmp_path, "pattern write wavefix/+/%u/#\n", ["cart7"]) as broker,
        ExitStack() as stack,
    ):
        publishers, connections = zip(
            *(
                stack.enter_context(publishing(state_dir=tmp_path / host, **broker.login("cart7")))
                for host in "ab"
            ),
            strict=True,
        )
        step = fixes_from(*publishers)
        eventually(lambda: all("the same `name`" in each.complaint for each in connections), step=step)
        heard = broker.subscribe()
        eventually(lambda: len(heard.texts(STATUS)) > 3, step=step)  # a will each time one is thrown off
        assert not heard.texts(POSITION)
