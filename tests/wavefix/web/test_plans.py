"""Plans and zones for a survey that already exists, with no source."""

import csv
import json

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.running import running
from tests.screen import Floor
from training.simulator.drawing import draw_plan
from training.simulator.surveyor import SimulationPlan, build
from training.survey.site import read_site

TRUE_EXTENT = (-0.7, -0.7, 10.7, 5.7)


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    (path := tmp_path_factory.mktemp("drawing") / "plan.png").write_bytes(
        draw_plan(build(SimulationPlan((10, 5)))[0]).image
    )
    return path


@pytest.fixture
def page(browse, tmp_path):
    (tmp_path / "survey.csv").write_text("file,x,y,warning\na.dat,2,1\nb.dat,8,4,Levels changed.\n")
    with running("survey", "--out", tmp_path, "--listen", "0") as survey:
        opened = browse(survey.line())
        expect(opened.locator("#count-poor")).to_be_visible()
        yield opened


def match(page, picture, places):
    """Two opposite corners of the floor are given these coordinates."""
    page.set_input_files("#plan-file", picture)
    floor = Floor(page)
    floor.tap(0, 0)
    floor.tap(10, 5)
    for field, metres in zip(("ax", "ay", "bx", "by"), np.ravel(places), strict=True):
        page.fill(f"#plan-{field}", str(metres))
    save(page)


def save(page):
    page.click("#plan-save")
    expect(page.locator("#plan-rest")).to_be_visible()


def places(folder):
    with (folder / "survey.csv").open() as table:
        return [(float(row["x"]), float(row["y"])) for row in csv.DictReader(table)]


def stored_picture(folder):
    return Image.open(folder / read_site(folder).described.plans[0].image)


@pytest.mark.slow
def test_a_sideways_photograph_is_stored_upright_and_matched_to_the_surveys_frame(page, drawing, tmp_path):
    (exif := Image.Exif()).update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "private"})
    with Image.open(drawing) as upright:
        upright.convert("RGB").rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=exif, quality=95)
    match(page, tmp_path / "photo.jpg", [(0, 0), (10, 5)])
    np.testing.assert_allclose(read_site(tmp_path).plan(0).extent, TRUE_EXTENT, atol=0.05)
    with stored_picture(tmp_path) as stored:
        assert (stored.format, stored.width, dict(stored.getexif())) == ("JPEG", 2000, {})
    assert places(tmp_path) == [(2, 1), (8, 4)]

    # A survey whose x runs down this plan, and its y to the right.
    match(page, drawing, [(5, 0), (0, 10)])
    np.testing.assert_allclose(read_site(tmp_path).plan(0).extent, (-0.7, -0.7, 5.7, 10.7), atol=0.05)
    with stored_picture(tmp_path) as stored, Image.open(drawing) as original:
        turned = original.convert("L").rotate(90, expand=True)
        assert np.abs(np.array(stored.convert("L"), float) - np.array(turned)).mean() < 0.5

    page.set_input_files("#plan-file", tmp_path / "survey.csv")
    expect(page.locator("#banner")).to_contain_text("Save the plan as a PNG or JPEG")


@pytest.mark.slow
def test_a_corrected_scale_takes_recordings_and_zones_along_and_names_stay_text(page, drawing, tmp_path):
    match(page, drawing, [(0, 0), (10, 5)])
    page.click("nav >> text=Zones")
    page.click("#zone-new")
    floor = Floor(page)
    for corner in [(5, 0), (10, 0), (10, 5)]:
        floor.tap(*corner)
    page.fill("#zone-name", name := '<img src=x> "Büro"')
    page.click("#zone-save")
    expect(page.locator("#zone-list b")).to_have_text(name)

    page.click("nav >> text=Plan")
    page.click("#plan-rescale")
    expect(page.locator("#plan-carried")).to_contain_text("2 recordings and 1 zone")
    floor.tap(0, 5)
    floor.tap(10, 5)
    page.fill("#plan-distance", "20,0")
    save(page)
    np.testing.assert_allclose(places(tmp_path), [(4, 2), (16, 8)], atol=0.1)
    np.testing.assert_allclose(read_site(tmp_path).plan(0).extent, np.multiply(TRUE_EXTENT, 2), atol=0.15)
    (zone,) = json.loads((tmp_path / "zones.geojson").read_bytes())["features"]
    assert zone["properties"] == {"name": name, "floor": 0}
    np.testing.assert_allclose(
        zone["geometry"]["coordinates"], [[(10, 0), (20, 0), (20, 10), (10, 0)]], atol=0.15
    )

    page.click("nav >> text=Record")
    Floor(page).tap(8, 4)
    expect(page.locator("#record-step")).to_contain_text("Levels changed.")
    page.click("#record-remove")
    expect(page.locator("#count-poor")).to_be_hidden()
    page.click("#record-undo")
    expect(page.locator("#count-poor")).to_be_visible()
