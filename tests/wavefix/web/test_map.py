"""The map of a model without a plan, fed through Mosquitto."""

import json
from dataclasses import replace

import numpy as np
import pytest
from paho.mqtt.publish import multiple
from playwright.sync_api import expect

from edge.model.file import save_model
from tests.commands import eventually
from tests.running import running
from tests.screen import LIVE, pixels_of
from wavefix.web import sightings
from wavefix.web.sightings import Sightings

STATS = {
    **dict.fromkeys(
        ("latency_p50_ms", "latency_p99_ms", "rss_mib", "unfamiliar_share", "clock_synchronised")
    ),
    **{"node": "n", "time": "", "uptime_s": 1, "fixes": 0, "drops": {}, "events_waiting": 0},
    **{"packets_per_s": {"ap1": 9.6, "ap2": 0}, "missing_senders": []},
}


def position(**changes):
    fields = {"target": "t", "node": "hub", "time": "", "seq": 1, "x": 2, "y": 3, "radius_m": 1, "zone": None}
    return json.dumps(fields | {"floor": 0, "quality": "good", "model": "m"} | changes)


@pytest.fixture
def two_floors(model, tmp_path):
    """The model's northern half is called floor 1."""
    save_model(
        replace(model, cell_floor=(model.cells[:, 1] > 8).astype(int)), path := tmp_path / "floors.wavefix"
    )
    return path


def test_hundreds_of_targets_and_nodes_on_two_floors(browse, broker, model, two_floors, tmp_path):
    def publish(messages):
        multiple([(f"plant/{topic}", payload, 1) for topic, payload in messages], "127.0.0.1", broker.port)

    (tmp_path / "wavefix.toml").write_text(f'broker = "{broker.url}"\nbase_topic = "plant"\n')
    with running("map", two_floors, "--config", tmp_path / "wavefix.toml", "--listen", 0) as live_map:
        page = browse(live_map.line())
        eventually(lambda: publish([("node/hub/status", "online")]) or page.locator("#nodes li").count())
        xy = np.random.default_rng(0).uniform(1, 7, (400, 2))
        tags = [(f"target/tag-{index}/position", position(x=x, y=y)) for index, (x, y) in enumerate(xy)]
        hostile = "<img src=x onerror=alert(1)>"
        publish(
            [
                *(
                    (f"node/board-{index}/status", "offline" if index == 250 else "online")
                    for index in range(300)
                ),
                ("node/hub/stats", json.dumps(STATS | {"missing_senders": [hostile]})),
                ("target/broken/position", "{"),
                (f"target/{hostile}/position", position(floor=1, y=9, zone="<b>attic</b>")),
            ]
        )
        eventually(lambda: publish(tags) or len(pixels_of(page, LIVE)) > 400 * 20, 60)
        expect(page.locator("#floors option")).to_have_text(["Floor 1 (1)", "Floor 0 (400)"])
        expect(page.locator("#skipped")).to_have_text("1 message could not be read.")

        page.click("nav >> text=Nodes")
        expect(page.locator("#node-count")).to_have_text("299 healthy · 1 to check · 1 offline")
        expect(page.locator("#nodes li").nth(0)).to_contain_text("board-250")
        expect(page.locator("#nodes li").nth(1)).to_contain_text(f"Does not hear {hostile}")

        page.click("nav >> text=Targets")
        page.fill("#search", "attic")
        expect(page.locator("#targets b")).to_have_text([hostile])
        page.click("#targets button")
        expect(page.locator("#floors")).to_have_value("1")
        assert page.locator("aside img").count() == 0

        page.fill("#search", "")
        page.select_option("#floors", "0")
        expect(page.locator("#target-count")).to_have_text("401 stale")  # by silence alone
        assert not len(pixels_of(page, LIVE))

        save_model(model, two_floors)  # a replaced model is taken up, and the targets are kept
        expect(page.locator("#floors option")).to_have_text(["Floor 0 (400)"])

        broker.kill()
        expect(page.locator("#banner")).to_contain_text(f"The broker at {broker.url}")
    expect(page.locator("#banner")).to_have_text("No connection to wavefix.")


def test_only_changes_are_sent_and_the_oldest_targets_make_room(monkeypatch):
    monkeypatch.setattr(sightings, "MAX_TAGS", 3)
    seen = Sightings()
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
    (seen := Sightings()).note(f"wavefix/{topic}", payload.encode(), retained)
    changes = seen.since(0)
    assert (changes.targets, changes.nodes, changes.skipped) == ([], [], 1)


def test_a_slow_tag_earns_patience_but_one_outage_earns_little(monkeypatch):
    seen, patience_s = Sightings(), []
    for now_s in (1, 2, 102, 103, 113, 123, 133, 143, 153):
        monkeypatch.setattr(sightings.time, "monotonic", lambda now_s=now_s: now_s)
        seen.note("wavefix/target/a/position", position().encode(), False)
        patience_s.append(seen.since(0).targets[0][1].patience_s)
    assert patience_s == [3, 3, 6, 3, 6, 12, 24, 30, 30]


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
    seen = Sightings()
    seen.note("wavefix/node/n/info", json.dumps({"version": "1", "role": role}).encode(), True)
    seen.note("wavefix/node/n/stats", json.dumps(STATS | stats).encode(), False)
    assert seen.since(0).nodes[0][1].faults == faults
