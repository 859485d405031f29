"""The map of a model without a plan, fed through Mosquitto."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.publish import multiple
from playwright.sync_api import expect

from edge.model.file import save_model
from tests.commands import eventually
from tests.running import running
from tests.screen import LIVE, pixels_of
from tests.wavefix.web.messages import STATS, position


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

        picture = (Path(__file__).parents[3] / "docs/images/map.png").read_bytes()
        site_file = b'{"format": 1, "plans": {"0": {"image": "0.png", "extent": [0, 0, 10, 10]}}}'
        with page.expect_response(lambda response: "/plan" in response.url) as fetched:
            save_model(model, two_floors, {"site.json": site_file, "0.png": picture})  # only the plan is new
        assert fetched.value.body() == picture

        broker.kill()
        expect(page.locator("#banner")).to_contain_text(f"The broker at {broker.url}")
    expect(page.locator("#banner")).to_have_text("No connection to wavefix.")
