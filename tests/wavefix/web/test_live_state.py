import json

import pytest

from tests.wavefix.web.messages import STATS, position
from wavefix.web import live_state
from wavefix.web.live_state import LiveState


def test_only_changes_are_sent_and_the_oldest_targets_make_room(monkeypatch):
    monkeypatch.setattr(live_state, "MAX_TAGS", 3)
    seen = LiveState()
    for name in "abcad":
        seen.note(f"wavefix/target/{name}/position", position(zone="z" * 9999).encode(), False)
    everything = seen.since(0)
    assert [(name, len(target.zone)) for name, target in everything.targets] == [
        ("d", 100),
        ("a", 100),
        ("c", 100),
    ]
    seen.note("wavefix/target/a/state", b"", False)  # its retained message is cleared
    assert seen.since(everything.change).targets == [("a", None)]


@pytest.mark.parametrize(
    ("topic", "payload", "retained"),
    [
        ("target/a/position", position(x=float("nan")), False),
        ("target/a/position", position(schema=2), False),
        ("target/a/position", position(), True),
        ("target/a/position", position() + " " * 2**20, False),
        (f"target/{'a' * 65}/position", position(), False),
        ("node/a/status", "sleepy", False),
        ("node/a/stats", "[]", False),
    ],
    ids=[
        "not a number",
        "later schema",
        "of unknown age",
        "too large",
        "long name",
        "no status",
        "no object",
    ],
)
def test_a_faulty_message_is_counted_and_skipped(topic, payload, retained):
    (seen := LiveState()).note(f"wavefix/{topic}", payload.encode(), retained)
    changes = seen.since(0)
    assert (changes.targets, changes.nodes, changes.skipped) == ([], [], 1)


def test_a_slow_tag_earns_patience_but_one_outage_earns_little(monkeypatch):
    seen, stale_after_s = LiveState(), []
    for now_s in (1, 2, 102, 103, 113, 123, 133, 143, 153):
        monkeypatch.setattr(live_state.time, "monotonic", lambda now_s=now_s: now_s)
        seen.note("wavefix/target/a/position", position().encode(), False)
        stale_after_s.append(seen.since(0).targets[0][1].stale_after_s)
    assert stale_after_s == [3, 3, 6, 3, 6, 12, 24, 30, 30]


@pytest.mark.parametrize(
    ("role", "stats", "faults"),
    [
        ("receiver", {}, ()),
        ("receiver", {"packets_per_s": {"ap1": 0}, "missing_senders": ["ap1"]}, ("Hears nothing.",)),
        ("board", {"packets_per_s": {}}, ()),
        ("locator", {"missing_senders": list("abcde")}, ("Does not hear a, b, c and 2 more.",)),
        ("receiver", {"unfamiliar_share": 0.4}, ("40% of the day's fixes are unfamiliar.",)),
        ("board", {"clock_synchronised": False}, ("Its clock is not synchronised.",)),
    ],
)
def test_a_nodes_faults_are_put_in_words(role, stats, faults):
    seen = LiveState()
    seen.note("wavefix/node/n/info", json.dumps({"version": "1", "role": role}).encode(), True)
    seen.note("wavefix/node/n/stats", json.dumps(STATS | stats).encode(), False)
    assert seen.since(0).nodes[0][1].faults == faults
