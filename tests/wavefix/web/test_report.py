"""The report, as real Chromium shows it."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from rich.progress import Progress

from edge.model.file import save_model
from tests.commands import refusal, wavefix
from training.evaluation.evaluate import evaluate_model
from training.report.page import render_report
from training.report.spots import gather_spots
from training.report.suggestions import suggest
from training.survey.site import SITE_FILE, Placement, SiteFile
from training.survey.survey import Survey, Walk, read_survey

NAME = '<img src=x> & "R&D" </svg>'
PLAN_EXTENT = (-2, -1, 18, 12)


@pytest.fixture(scope="module")
def page(chromium):
    with chromium.new_page() as opened:
        yield opened


@pytest.fixture(scope="module")
def survey(site):
    return read_survey(site / "survey.csv")


def results_of(model, survey, recordings):
    return evaluate_model(model, Survey(survey.path, recordings), Progress(disable=True))


def fits_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_stands_alone_and_shows_what_the_command_prints(page, model, site, tmp_path):
    zones = [model.manifest.zones[0].model_copy(update={"name": NAME}), *model.manifest.zones[1:]]
    Image.new("RGB", (200, 130), "ivory").save(image := io.BytesIO(), "PNG")
    described = SiteFile(plans={0: Placement(image="plan.png", extent=PLAN_EXTENT)})
    save_model(
        replace(model, manifest=model.manifest.model_copy(update={"site": NAME, "zones": zones})),
        tmp_path / "model",
        {SITE_FILE: described.to_bytes(), "plan.png": image.getvalue()},
    )
    report = tmp_path / "report.html"
    done = wavefix("evaluate", tmp_path / "model", site / "survey.csv", "--json", "--report", report)
    printed, requests, complaints = json.loads(done.stdout), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())
    assert ([url for url in requests if not url.startswith("data:")], complaints) == ([report.as_uri()], [])
    assert page.inner_text("h1") == NAME
    assert NAME in page.locator(".matrix tbody th").all_inner_texts()
    assert page.locator("img, script").count() == 0
    assert page.locator("dd").first.inner_text().split() == [f"{printed['mean_m']:.2f}", "m"]
    assert page.locator(".curve").count() == 1 + len(printed["baselines"])
    assert page.locator(".cards figure").count() == 4

    right, fixes = (page.locator(f".matrix {part}").all_inner_texts() for part in (".right", "td:last-child"))
    mean_right = np.average([float(text.strip("<>%")) for text in right], weights=list(map(int, fixes)))
    assert mean_right == pytest.approx(100 * printed["zone_right"], abs=1)

    with (site / "survey.csv").open() as file:
        points = [
            (float(row["x"]), float(row["y"]))
            for row in csv.DictReader(file)
            if row["split"] == "test" and row["x"]
        ]
    for width in (1200, 360):
        assert fits_the_screen(page, width)
        boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
        (plan,), dots = page.locator("image").evaluate_all(boxes), page.locator(".point").evaluate_all(boxes)
        shown = np.array(
            [
                (dot["x"] + dot["width"] / 2 - plan["left"], plan["bottom"] - dot["y"] - dot["height"] / 2)
                for dot in dots
            ]
        )
        shown_m = shown * 20 / plan["width"] + PLAN_EXTENT[:2]
        assert len(shown_m) == len(points)
        assert np.linalg.norm(shown_m[:, None] - points, axis=2).min(axis=0).max() < 0.05


def test_a_skipped_room_and_a_bad_spot_are_where_to_survey_next(model, survey):
    bad = next(each for each in survey.test if each.place[0] < 4 and each.place[1] < 4)
    far = max(
        (each for each in survey.test if not isinstance(each.place, Walk)), key=lambda each: sum(each.place)
    )
    tests = [replace(each, file=far.file) if each is bad else each for each in survey.test]
    results = results_of(model, survey, [each for each in survey.train if min(each.place) < 5] + tests)
    worst, gap, *_ = suggest(model, results, gather_spots(results.located))
    assert tuple(worst.xy) == pytest.approx(bad.place)
    assert worst.reason.startswith("Fixes are off by")
    assert gap.xy.min() > 7
    assert gap.reason.startswith("Nothing was surveyed within")


def test_floors_and_boards_without_zones_or_a_plan(page, model, survey):
    """The east half of the site stands for an upper floor."""
    manifest = model.manifest.model_copy(update={"frontend": "tags", "zones": []})
    stacked = replace(model, manifest=manifest, cell_floor=(model.cells[:, 0] > 5).astype(int))
    still = [each for each in survey.recordings[::3] if not isinstance(each.place, Walk)]
    results = results_of(stacked, survey, [replace(each, floor=int(each.place[0] > 5)) for each in still])
    page.set_content(render_report(stacked, {}, survey, results).decode())
    assert page.locator("h3").all_inner_texts() == ["Floor 0", "Floor 1"]
    assert page.locator("h2").all_inner_texts()[-2:] == ["Floor confusion", "Coverage per board"]
    upstairs = sum(each.is_test and each.place[0] > 5 for each in still)
    assert page.locator(".map").nth(1).locator(".point").count() == upstairs > 0
    assert fits_the_screen(page, 360)


@pytest.mark.parametrize("rows", [slice(1), slice(-1, None)], ids=["one point", "one walk"])
def test_a_survey_of_test_rows_only(model, survey, rows):
    report = render_report(model, {}, survey, results_of(model, survey, survey.test[rows])).decode()
    assert "Coverage per sender" in report
    assert "nan" not in report


def test_a_report_never_replaces_the_survey_nor_is_left_half_written(model_file, site, tmp_path):
    survey = site / "survey.csv"
    assert "ends in .html" in refusal("evaluate", model_file, survey, "--report", survey)
    assert "cannot be written" in refusal(
        "evaluate", model_file, survey, "--report", tmp_path / "no/report.html"
    )
