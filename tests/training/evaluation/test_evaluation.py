from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress

from edge.model.manifest import Zone
from firmware_bridge.capture import Capture
from training.evaluation.baselines import EvenSample, NearestNeighbours
from training.evaluation.evaluate import evaluate_model
from training.evaluation.fingerprints import Fingerprints, concatenate
from training.survey import decoded_once
from training.survey.survey import Survey, read_survey


def test_each_capture_is_decoded_once_and_one_too_long_to_keep_scores_the_same(model, site, monkeypatch):
    whole = read_survey(site / "survey.csv")
    survey = Survey(whole.path, whole.train[:5] + whole.test[-3:])
    readings, decode = Counter(), Capture.__iter__
    monkeypatch.setattr(Capture, "__iter__", lambda self: readings.update([self.path]) or decode(self))
    kept = evaluate_model(model, survey, Progress(disable=True)).summary
    assert readings == {recording.file: 1 for recording in survey.recordings}
    monkeypatch.setattr(decoded_once, "MOST_KEPT_BYTES", 0)
    assert evaluate_model(model, survey, Progress(disable=True)).summary == kept
    assert max(readings.values()) > 2


def test_the_five_nearest_neighbours_are_weighted_by_inverse_distance():
    x = np.array([1.0, 2, 4, 8, 16, 32])[:, None]
    neighbours = NearestNeighbours()
    neighbours.learn([Fingerprints(x * [1, 0], x, x[::-1])], is_walk=True)
    neighbours.queries.add([Fingerprints(np.zeros((1, 2)), np.zeros((1, 1)), np.zeros((1, 1)))])
    errors_m, weights = neighbours.errors_m(), 1 + 1 / 2 + 1 / 4 + 1 / 8 + 1 / 16
    assert errors_m["knn_level"] == pytest.approx([5 / weights])
    assert errors_m["knn_amplitude"] == pytest.approx([(32 + 16 / 2 + 8 / 4 + 4 / 8 + 2 / 16) / weights])


def test_a_sample_stays_even_however_the_windows_arrive():
    numbers, sample = np.arange(1000.0)[:, None], EvenSample(100)
    sample.add(Fingerprints(part, part, part) for part in np.split(numbers, [3, 3, 10, 777, 779]))
    assert concatenate(sample.parts).xy.ravel().tolist() == list(range(0, 1000, 16))


def test_without_outlines_a_test_rows_own_zone_is_the_truth(model, site):
    whole, everywhere = read_survey(site / "survey.csv"), [Zone(name="hall", points=[(0, 0)])]
    named = [replace(each, zone=zone) for each, zone in zip(whole.test, ["hall", "desk"], strict=False)]
    pointed = replace(model, manifest=model.manifest.model_copy(update={"zones": everywhere}))
    results = evaluate_model(pointed, Survey(whole.path, named), Progress(disable=True))
    assert [set(each.true_zones) for each in results.located] == [{"hall"}, {"desk"}]


def test_an_older_models_zones_in_centimetres_are_not_scored(model, site):
    whole = read_survey(site / "survey.csv")
    zones = [
        Zone(name=zone.name, polygons=(100 * np.array(zone.polygons)).tolist())
        for zone in model.manifest.zones
    ]
    enlarged = replace(model, manifest=model.manifest.model_copy(update={"zones": zones}))
    summary = evaluate_model(enlarged, Survey(whole.path, whole.test[:2]), Progress(disable=True)).summary
    assert summary.zone_right is None
    assert "centimetres" in summary.warning


def test_flagged_rows_are_not_scored_and_rows_far_off_the_floor_are_named(model, site, caplog):
    whole = read_survey(site / "survey.csv")
    good, poor, far = (
        whole.test[0],
        replace(whole.test[1], warning="Moved."),
        replace(whole.test[2], place=(90, 1)),
    )
    train = [whole.train[0], replace(whole.train[1], place=(1, 90))]
    results = evaluate_model(model, Survey(whole.path, [*train, good, poor, far]), Progress(disable=True))
    assert [each.recording for each in results.located] == [good, far]
    assert sum(not each.is_test for each in results.receptions) == 1
    assert all(f"line {each.lines[0]} " in caplog.text for each in (poor, far, train[1]))
