from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress
from sklearn.neighbors import KNeighborsRegressor

from edge.model.manifest import Zone
from firmware_bridge.capture import Capture
from training.evaluation import baselines, decoded_once
from training.evaluation.baselines import EvenSample, NearestNeighbours
from training.evaluation.evaluate import evaluate_model
from training.evaluation.fingerprints import Fingerprints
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
    neighbours.learn([known], is_walk=True)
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
    assert sample.take().xy.ravel().tolist() == list(range(0, 1000, 16))


def test_without_outlines_a_test_rows_own_zone_is_the_truth(model, site):
    whole, everywhere = read_survey(site / "survey.csv"), [Zone(name="hall", points=[(0, 0)])]
    named = [replace(each, zone=zone) for each, zone in zip(whole.test, ["hall", "desk"], strict=False)]
    pointed = replace(model, manifest=model.manifest.model_copy(update={"zones": everywhere}))
    results = evaluate_model(pointed, Survey(whole.path, named), Progress(disable=True))
    assert [set(each.true_zones) for each in results.located] == [{"hall"}, {"desk"}]
