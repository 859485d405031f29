"""A locator's publisher against a real broker."""

import shutil
from contextlib import closing

from edge.loading import load_model
from edge.mqtt.broker import Broker
from edge.mqtt.event_store import EventStore, store_path
from edge.mqtt.publisher import Publisher
from edge.settings import Settings
from tests.commands import eventually
from tests.edge.daemon.publishing import MODEL, fix_in, publishing
from tests.edge.daemon.running import EVENT


def test_a_forgotten_target_leaves_nothing_behind_but_its_events(broker):
    settings = Settings(model=MODEL, source=broker.url, name="locator", home_assistant=True)
    heard = broker.subscribe()
    with closing(Broker(settings)) as connection:
        connection.retain("wavefix/node/locator/info", "{}")
        with closing(Publisher(settings, load_model(MODEL), connection)) as publisher:
            publisher.send_fixes([("early", fix_in("lab")), ("kept", fix_in("lab"))])
            publisher.forget(["early", "never seen"])  # while the broker is away
            connection.start()
            eventually(connection.connected.is_set)
            publisher.send_fixes([("late", fix_in("lab"))])
            publisher.send_lost(["late"])
            publisher.forget(["late"])
    for name in ("early", "late"):
        events = eventually(lambda name=name: heard.payloads(f"wavefix/target/{name}/event")[3:])
        assert [event["type"] for event in events] == ["lost"]
    retained = [each["topic"] for each in broker.subscribe().messages if each["retain"]]
    assert sum("kept" in topic for topic in retained) == 2
    assert not any("early" in topic or "late" in topic for topic in retained)
    with closing(EventStore(store_path(settings), "locator")) as store:
        assert len(store.announced()) == 1


def test_no_stale_leave_follows_a_disk_that_could_not_even_record_its_failure(broker, tmp_path):
    heard, disk, as_it_failed = broker.subscribe(), tmp_path / "disk", tmp_path / "as it failed"
    with publishing(broker=broker.url, state_dir=disk) as (publisher, connection):
        eventually(connection.connected.is_set)
        publisher.send_fixes([("cart7", fix_in("lab"))])
        eventually(lambda: publisher.send_waiting_events() or not publisher.events_waiting)
        shutil.copytree(disk, as_it_failed)
        publisher._store._database.execute("PRAGMA query_only = 1")
        publisher.send_fixes([("cart7", fix_in("hall"))])
    with publishing(broker=broker.url, state_dir=as_it_failed) as (publisher, connection):
        eventually(connection.connected.is_set)
        publisher.send_fixes([("cart7", fix_in("yard"))])
    eventually(
        lambda: heard.payloads(EVENT)[-2]["zone"] == "yard" and heard.payloads(EVENT)[-1]["type"] == "lost"
    )
    assert [each["zone"] for each in heard.payloads(EVENT) if each["type"] == "leave"] == [
        "lab",
        "hall",
        "yard",
    ]
    assert heard.texts("wavefix/node/cart7/disk")[0] == "failed"
    assert not broker.subscribe().texts("wavefix/node/cart7/disk")
