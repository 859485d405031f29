import logging
import resource
import sqlite3
from contextlib import closing

import pytest

from edge.mqtt import event_store
from edge.mqtt.event_store import EventStore
from edge.tracking.presence import Presence
from firmware_bridge.errors import WavefixError


def payloads(store):
    return [payload for _, _, payload in store.after(0, 99)]


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events")) as database:
        database.executescript("""
            CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, payload TEXT NOT NULL);
            CREATE TABLE facts (name TEXT PRIMARY KEY, value);
            INSERT INTO events VALUES (7, 'a'), (8, 'b');
            INSERT INTO facts VALUES ('present', 'yes'), ('zone', '101'), ('home_assistant', 'ha/topic');
            PRAGMA user_version = 1;""")
    for _ in range(2):  # migrated, then as migrated
        with closing(EventStore(tmp_path / "events", "cart7")) as store:
            assert store.after(0, 99) == [(7, "cart7", "a"), (8, "cart7", "b")]
            assert (store.present(), store.announced()) == ({"cart7": Presence(True, "101")}, ["ha/topic"])


def test_it_remembers_each_target_until_that_is_lost(tmp_path):
    with closing(EventStore(tmp_path / "events", "locator")) as store:
        store.record([("a", "found"), ("b", "found")], {"a": Presence(True), "b": Presence(True, "lab", 2)})
        store.record([("a", "lost")], {"a": Presence()})
    with closing(EventStore(tmp_path / "events", "locator")) as store:
        assert store.present() == {"b": Presence(True, "lab", 2)}


def test_past_its_limit_the_oldest_go_and_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(event_store, "MAX_EVENTS", 3)
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        for pair in ("ab", "cd", "ef"):
            store.record([("cart7", each) for each in pair], {})
        assert (payloads(store), store.dropped, len(store)) == (list("def"), 3, 3)


def test_a_second_daemon_of_the_same_name_is_refused(tmp_path):
    with closing(EventStore(tmp_path / "events", "cart7")), pytest.raises(WavefixError, match="in use"):
        EventStore(tmp_path / "events", "cart7")


def test_a_damaged_store_is_set_aside(tmp_path):
    (tmp_path / "events").write_bytes(b"garbage" * 999)
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        assert payloads(store) == []
    assert (tmp_path / "events.damaged").read_bytes() == b"garbage" * 999


def test_a_disk_that_fails_leaves_the_events_in_memory(tmp_path, caplog):
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        store.record([("cart7", "a")], {})
        store._database.execute("PRAGMA query_only = 1")
        store.record([("cart7", "b")], {})
        assert payloads(store) == ["a", "b"]
    assert "will not survive a restart" in caplog.text


def test_a_disk_that_works_again_gets_what_happened_meanwhile(tmp_path):
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        store.record([("cart7", "enter lab")], {"cart7": Presence(True, "lab", 0)})
        store._database.execute("PRAGMA query_only = 1")
        store.forget([1])
        store.record([("cart7", "enter hall")], {"cart7": Presence(True, "hall", 0)})
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        assert (payloads(store), store.present()) == (["enter hall"], {"cart7": Presence(True, "hall", 0)})


def test_after_a_disk_that_stayed_full_the_next_start_trusts_no_stored_zone(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    store = EventStore(tmp_path / "events", "cart7")
    store.record([("cart7", "enter lab")], {"cart7": Presence(True, "lab", 0)})
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # no file can take another byte
    logging.disable()  # nor can pytest's own
    try:
        store.record([("cart7", "leave lab")], {"cart7": Presence()})
        store.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        logging.disable(logging.NOTSET)
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        assert (payloads(store), store.present(), store.in_doubt) == (["enter lab"], {}, ["cart7"])
        store.record([], {"cart7": Presence(True, "hall", 0)})
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        assert store.present() == {"cart7": Presence(True, "hall", 0)}


@pytest.mark.parametrize("fails_on", ["write", "read"])
def test_events_after_a_disk_was_lost_whole_do_not_pass_for_sent(tmp_path, fails_on):
    with closing(EventStore(tmp_path / "events", "cart7")) as store:
        store.record([("cart7", each) for each in "abc"], {})
        sent_through = store.after(0, 99)[-1][0]
        store._database.close()
        if fails_on == "read":
            assert store.after(sent_through, 99) == []
        store.record([("cart7", "d")], {})
        assert [payload for _, _, payload in store.after(sent_through, 99)] == ["d"]
