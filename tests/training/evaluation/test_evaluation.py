from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress
from sklearn.neighbors import KNeighborsRegressor

from edge.model.manifest import Zone
from firmware_bridge.capture import Capture
from training.evaluation import baselines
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


def test_the_neighbours_agree_with_scikit_learns():
    rng = np.random.default_rng(0)
    known, queries = (
        Fingerprints(*(rng.normal(size=(count, width)) for width in (2, 3, 20))) for count in (90, 700)
    )
    neighbours = NearestNeighbours()
    neighbours.learn([known], keep_all=True)
    neighbours.queries.add([queries])
    answers = (
        KNeighborsRegressor(5, weights="distance").fit(known.amplitude, known.xy).predict(queries.amplitude)
    )
    assert len(answers) <= baselines.MOST_QUERIES
    assert neighbours.errors_m()["knn_amplitude"] == pytest.approx(
        np.hypot(*(answers - queries.xy).T), abs=1e-4
    )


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
