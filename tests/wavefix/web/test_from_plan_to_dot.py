"""An installer's whole job, in a real browser, with the simulator standing in for the device."""

import csv
from itertools import product

import numpy as np
from playwright.sync_api import expect

from tests.commands import daemon, eventually, wavefix
from tests.running import running, simulated_esp32
from tests.screen import LIVE, STALE, Floor
from training.recorder.route import Route, note_recording

POINTS = list(product([1, 3.5, 6.5, 9], [1, 2.5, 4]))


def test_a_plan_is_scaled_zoned_and_surveyed_on_a_phone_and_the_dot_then_moves(browse, broker, tmp_path):
    site, model = tmp_path / "site", tmp_path / "site.wavefix"
    with simulated_esp32(tmp_path) as device:
        options = ("--source", device.line(), "--out", site, "--seconds", 0.5, "--split", "train")
        with running("survey", *options, "--listen", "127.0.0.1:0") as survey:
            phone = browse(survey.line(), phone=True)
            load_and_scale(phone, tmp_path / "esp32.png")
            draw_zone(phone, "Workshop", [(0, 0), (5, 0), (5, 5), (0, 5)])
            record(phone, POINTS)
            walk_and_undo(phone)
        with (site / "survey.csv").open() as table:
            recorded = [(float(row["x"]), float(row["y"])) for row in csv.DictReader(table)]
        np.testing.assert_allclose(recorded, POINTS, atol=0.1)

        wavefix("train", site / "survey.csv", "-o", model, "--epochs", 2)
        with (
            running("map", model, "--broker", broker.url, "--listen", "127.0.0.1:0") as live_map,
            daemon(model, "--source", device.line(), "--broker", broker.url, "--name", "cart7") as cart,
        ):
            page = browse(live_map.line())
            floor = Floor(page)  # so the plan has travelled in the model
            for place, is_in_workshop in [(POINTS[0], True), (POINTS[-1], False)]:
                note_recording(site, Route(places=[place]))  # which is where the simulator goes
                eventually(lambda place=place: np.linalg.norm(floor.dot() - place) < 1.5, 60)
                expect(page.locator("#targets li", has_text="Workshop")).to_have_count(int(is_in_workshop))
            expect(page.locator("#nodes")).to_contain_text("online")

            cart.kill()
            expect(page.locator("#targets")).to_contain_text("offline")
            eventually(lambda: np.isnan(floor.dot(LIVE)).all())
            assert floor.has(STALE, near=POINTS[-1], within_m=2.5)


def load_and_scale(page, picture):
    with page.expect_file_chooser() as asked:
        page.get_by_role("button", name="Choose a picture").tap()
    asked.value.set_files(picture)
    floor = Floor(page)
    floor.tap(0, 0)
    floor.tap(10, 0)
    page.get_by_label("A to B").fill("10")
    page.get_by_role("button", name="Save the plan").tap()
    expect(page.get_by_text("The picture covers 11.4 by 6.4 m")).to_be_visible()


def draw_zone(page, name, corners):
    page.get_by_role("button", name="Zones").tap()
    page.get_by_role("button", name="Draw a zone").tap()
    floor = Floor(page)
    for corner in corners:
        floor.tap(*corner)
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Save the zone").tap()
    expect(page.locator("#zone-list")).to_have_text(f"{name}25 m²")


def record(page, points):
    page.get_by_role("button", name="Record", exact=True).tap()
    expect(page.locator("#sender-rows tr")).to_have_count(6)
    floor = Floor(page)
    for point in points:
        floor.tap(*point)
        page.get_by_role("button", name="Record here").tap()
        page.locator("#outcome", has_text="Saved").wait_for()


def walk_and_undo(page):
    page.get_by_role("button", name="Walk", exact=True).tap()
    floor = Floor(page)
    for waypoint in [(0.3, 0.3), (9.7, 4.7)]:
        floor.tap(*waypoint)
    page.get_by_role("button", name="Start walking").tap()
    page.locator("#record-busy").wait_for()
    expect(page.locator("#sender-rows td").nth(1)).not_to_be_empty()  # the live count
    page.get_by_role("button", name="I am at 2").tap()
    expect(page.locator("#outcome")).to_contain_text(") to (")
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("#outcome")).to_contain_text("Removed")
