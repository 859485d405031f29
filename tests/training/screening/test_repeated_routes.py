import csv
from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress

from edge.features.csi_moments import csi_moments
from edge.pipeline import Estimator
from firmware_bridge.generic import write_generic
from training.calibration import locate_windows
from training.examples.csi import CsiExamples
from training.folds import fold_of_passes
from training.grid import lay_out_grid
from training.network import dense_trainer
from training.scores import warning_if_behind_neighbours
from training.screening.repeated_routes import find_routes
from training.screening.screen import screen_survey
from training.simulator.card import PACKETS_PER_S
from training.simulator.paths import lanes, walk_along
from training.simulator.surveyor import SimulationPlan, build
from training.survey.decoded_once import SurveyCaptures
from training.survey.survey import read_survey
from training.train import train_model

LOOP = np.array([[1, 1], [3, 1], [3, 2.5], [1, 2.5], [1, 1.0]])
GRID = np.indices((4, 4)).transpose(1, 2, 0) + 0.5


def survey_of(folder, walks, stray_m=0.0):
    """Each walk follows its corners, a little to one side of them if it strays. The last is the test row."""
    _, card, rng = build(SimulationPlan(size_m=(5, 5), senders=3, antennas=1))
    rows = [("file", "path", "split")]
    for number, corners in enumerate(walks):
        xy = walk_along(corners / 0.4) * 0.4  # at 0.4 m/s
        with (folder / f"{number}.npz").open("wb") as file:
            write_generic(file, card.record(xy + rng.normal(0, stray_m, 2)))
        path = np.column_stack([np.arange(len(xy)) / PACKETS_PER_S, xy])
        np.savetxt(folder / f"{number}.csv", path, delimiter=",", header="time_s,x,y", comments="")
        rows.append((f"{number}.npz", f"{number}.csv", "train" if number < len(walks) - 1 else "test"))
    with (folder / "survey.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return read_survey(folder / "survey.csv")


def visits_and_routes(survey):
    captures = SurveyCaptures(None)
    screened = screen_survey(survey, captures, CsiExamples, csi_moments, Progress(disable=True))
    return screened.visits, find_routes(screened.visits, screened.sources, captures, screened.preprocessor)


@pytest.mark.parametrize(
    ("walks", "stray_m"),
    [
        pytest.param([np.array([[1, 2], [4, 2.0]]), np.array([[2, 1], [2, 4.0]]), LOOP], 0, id="crossing"),
        pytest.param([lanes(GRID)[::5], lanes(GRID.swapaxes(0, 1))[::5], LOOP], 0, id="lanes"),
        pytest.param([LOOP] * 4, 0.3, id="the same waypoints, but not the same track"),
    ],
)
def test_walks_that_do_not_repeat_have_no_routes(tmp_path, walks, stray_m):
    assert visits_and_routes(survey_of(tmp_path, walks, stray_m))[1] is None


def test_laps_of_one_walk_are_passes_and_some_are_held_out(tmp_path):
    visits, routes = visits_and_routes(survey_of(tmp_path, [np.vstack([LOOP, *[LOOP[1:]] * 3]), LOOP]))
    assert np.ptp(routes.along_m) == pytest.approx(28, abs=0.2)
    assert np.abs(routes.xy - visits.xy[routes.visit]).max() < 0.75
    visits = replace(visits, routes=routes)
    (fold,) = fold_of_passes(visits, np.random.default_rng(0))
    learnt, held_out = fold.visits_to_learn(visits).routes, routes[fold.passes]
    assert set(learnt.along_m).isdisjoint(held_out.along_m)
    assert np.linalg.norm(held_out.xy[:, None] - learnt.xy, axis=2).min(axis=1).max() < 0.05


@pytest.mark.slow
def test_a_repeated_route_is_learnt_in_finer_detail_than_a_map_has(tmp_path):
    visits, routes = visits_and_routes(survey_of(tmp_path, [LOOP] * 5, stray_m=0.003))
    visits, rng = replace(visits, routes=routes), np.random.default_rng(0)
    grid = lay_out_grid(visits.points_xy, visits.points_floor, 1000)
    (fold,) = fold_of_passes(visits, rng)
    source = CsiExamples(fold.visits_to_learn(visits), grid, rng)
    network = dense_trainer(source, grid, rng)
    network.learn(500, lambda steps: None)
    passes = routes[fold.passes]
    result = locate_windows(
        Estimator(source.front_end, network, grid), passes.moments, passes.xy, passes.floor
    )
    assert result.errors_m.mean() < 0.4  # the map alone gives about 0.7 m
    assert np.mean(result.errors_m < 1.71 * result.spread_m) > 0.9


@pytest.mark.slow
def test_a_model_that_nearest_neighbours_beat_is_named_as_such(tmp_path):
    measured = train_model(
        survey_of(tmp_path, [LOOP] * 4), Progress(disable=True), epochs=1
    ).manifest.measured
    assert measured.neighbours.fixes == measured.held_out.fixes
    assert measured.neighbours_on_passes.fixes == measured.held_out_passes.fixes
    # Neighbours know a pass that was held out, but not a square that was held out with all its passes.
    assert measured.neighbours_on_passes.mean_m < 0.15 < 0.5 < measured.neighbours.mean_m
    assert "On passes held out" in warning_if_behind_neighbours(measured)
    assert not warning_if_behind_neighbours(measured.model_copy(update={"held_out_passes": None}))
