"""A simulated building of three floors, surveyed with one tag and used with others."""

import json
from dataclasses import replace

import numpy as np
import pytest

from edge.loading import load_model
from edge.locating import locate_capture
from edge.pipeline import Pipeline
from tests.commands import wavefix
from training.simulator.surveyor import board_name
from training.survey.survey import Walk, read_survey

pytestmark = pytest.mark.slow

BUILDING = ("--floors", 3, "--boards", "--width", 10, "--depth", 5, "--senders", 3, "--spacing", 1.25)
BRIEFLY = ("--format", "intel5300", "--packets", 10, "--test-points", 12)


@pytest.fixture(scope="module")
def building(tmp_path_factory):
    folder = tmp_path_factory.mktemp("building")
    wavefix("simulate", "-o", folder / "site", *BUILDING, *BRIEFLY)
    zones = folder / "site/zones.geojson"
    wavefix("train", folder / "site/survey.csv", "-o", folder / "model", "--zones", zones, "--epochs", 4)
    return folder


@pytest.mark.parametrize("power_db", [0, -10, 10])
def test_floor_and_place_are_right_for_a_tag_of_any_power(building, power_db, tmp_path):
    wavefix("simulate", "-o", tmp_path, *BUILDING, *BRIEFLY, f"--test-power={power_db}")
    result = json.loads(wavefix("evaluate", building / "model", tmp_path / "survey.csv", "--json").stdout)
    assert result["floor_right"] >= 0.98
    assert result["mean_m"] < 0.35 * result["baselines"]["centre"]["mean_m"]
    assert result["zone_right"] > 0.8
    assert result["quality"]["unfamiliar"] < 0.15


def test_boards_that_come_up_with_new_antenna_phases_mislead_nobody(building):
    model, outcomes = load_model(building / "model"), []
    rng = np.random.default_rng(0)
    turns = {
        link.sender: np.exp(2j * np.pi * rng.random((3, 1, 1))).astype("F") for link in model.manifest.links
    }
    for recording in read_survey(building / "site/survey.csv").test:
        if not isinstance(recording.place, Walk):
            turned = [
                [replace(each, csi=each.csi * turns[each.sender[0]]) for each in batch]
                for batch in recording.open(None)
            ]
            pipeline = Pipeline(model, track=False)
            added = [*map(pipeline.add, turned), pipeline.add([], flush=True)]
            for fix in (fix for each in added for fix in each.fixes):
                holds = np.hypot(fix.x_m - recording.place[0], fix.y_m - recording.place[1]) < fix.radius_m
                outcomes.append((fix.quality != "unfamiliar", holds and fix.floor == recording.floor))
    trusted, right = np.transpose(outcomes)
    assert trusted.mean() > 0.5
    assert (trusted & ~right).mean() < 0.2


@pytest.mark.parametrize("dark_floor", [0, 2])
def test_tags_do_not_change_floor_when_a_floors_boards_all_fail(building, dark_floor):
    model, dark, wrong = (
        load_model(building / "model"),
        {board_name(3 * dark_floor + n) for n in range(3)},
        [],
    )
    for recording in read_survey(building / "site/survey.csv").test:
        left = replace(recording, boards=tuple(each for each in recording.boards if each.board not in dark))
        for fix in locate_capture(model, left.file, left.open(None), track=False):
            wrong.append(fix.quality != "unfamiliar" and fix.floor != recording.floor)
    assert np.mean(wrong) < 0.03
