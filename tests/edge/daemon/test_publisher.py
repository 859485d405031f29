"""A locator's publisher against a real broker."""

from contextlib import closing
from pathlib import Path

from edge.daemon.broker import Broker
from edge.daemon.event_store import EventStore, store_path
from edge.daemon.publisher import Publisher
from edge.daemon.settings import Settings
from edge.fix import Fix
from edge.model.file import load_model
from tests.commands import eventually

MODEL = Path(__file__).parents[1] / "model/format_2/tags.wavefix"


def fix_in(zone):
    fields = dict.fromkeys(Fix.__annotations__, 0)
    return Fix(**fields | {"zone": zone, "quality": "good", "missing": ()})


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
