"""Surveys of levels alone, from their files to visits."""

import numpy as np
import pytest
from rich.progress import Progress

from edge.inference.levels import LevelsFrontEnd
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import level_packets
from tests.levels import POINTS, SENDERS, scans_at, write_csv, write_log, write_table
from tests.signals import save
from training.examples.levels import LevelExamples
from training.screening import census
from training.screening.screen import screen_survey
from training.survey.decoded_once import SurveyCaptures
from training.survey.scans import holds_levels_alone, levels_of_visits, was_heard_by_boards
from training.survey.survey import read_survey


def screened(path):
    survey, captures = read_survey(path), SurveyCaptures(None)
    assert holds_levels_alone(survey.train, captures)
    progress = Progress(disable=True)
    return screen_survey(
        survey, captures, LevelExamples, LevelsFrontEnd.moments_for, progress, levels_alone=True
    )


def levels_by_name(visits):
    return levels_of_visits(visits)[:, np.argsort([link.sender for link in visits.links])]


def survey_of_logs(folder, time_s, column="sender", stated=POINTS):
    """Eight scans at each point. Returns the table, and the levels [scan, sender]."""
    levels = scans_at(POINTS.repeat(8, axis=0), np.random.default_rng(0))
    for index, own in enumerate(np.split(levels, len(POINTS))):
        write_log(folder / f"{index}.csv", time_s, own, column)
    rows = [(f"{index}.csv", *place, "train") for index, place in enumerate(stated)]
    return write_csv(folder / "survey.csv", ["file", "x", "y", "floor", "split"], rows), levels


def test_each_train_row_of_a_table_is_one_visit_at_its_place(tmp_path):
    visits = screened(write_table(tmp_path / "scans.csv")).visits
    places = POINTS.repeat(3, axis=0)
    assert np.column_stack([visits.xy, visits.floor]) == pytest.approx(places)
    np.testing.assert_array_equal(levels_by_name(visits), scans_at(places, np.random.default_rng(0)))


def test_a_table_without_a_split_holds_out_whole_points(tmp_path):
    survey = read_survey(write_table(tmp_path / "scans.csv", with_split=False))
    train, test = ({each.place for each in split} for split in (survey.train, survey.test))
    assert (len(train), len(test), train & test) == (16, 4, set())
    assert sorted(scan for each in survey.recordings for scan in each.scans) == list(range(3 * len(POINTS)))


def test_a_table_without_positions_is_no_survey(tmp_path):
    with pytest.raises(WavefixError, match=r"scans.csv: .* needs columns x and y"):
        read_survey(write_csv(tmp_path / "scans.csv", SENDERS, scans_at(POINTS, np.random.default_rng(0))))


def test_a_scan_of_a_log_never_borrows_a_level_from_the_scan_before(tmp_path):
    table, levels = survey_of_logs(tmp_path, 4.0 * np.arange(8))
    result = screened(table)
    np.testing.assert_array_equal(levels_by_name(result.visits), levels)
    assert not was_heard_by_boards(result.survey)


def test_boards_that_report_in_turn_are_joined_into_scans(tmp_path):
    table, levels = survey_of_logs(tmp_path, 5.0 * np.arange(8)[:, None] + 0.2 * np.arange(24), "receiver")
    result = screened(table)
    heard = np.isfinite(levels_of_visits(result.visits)).sum(axis=1)
    assert np.median(heard) >= np.median(np.isfinite(levels).sum(axis=1))
    assert np.median(result.visits.of_link[0].gap_s) == pytest.approx(5)
    assert was_heard_by_boards(result.survey)


def test_a_file_for_each_board_makes_one_recording(tmp_path):
    rows = []
    for index, (x_m, y_m, _) in enumerate(POINTS[:4]):
        for board, level_dbm in (("hall", -60 - index), ("lab", -80 + index)):
            readings = level_packets(100 * level_dbm + 5.0 * np.arange(4), ["keys"] * 4, [level_dbm] * 4)
            save(tmp_path / f"{index}-{board}.npz", readings)
            rows.append((f"{index}-{board}.npz", x_m, y_m, board, "train"))
    result = screened(write_csv(tmp_path / "survey.csv", ["file", "x", "y", "receiver", "split"], rows))
    expected = np.column_stack([-60 - result.visits.point, -80 + result.visits.point])
    assert levels_by_name(result.visits) == pytest.approx(expected)
    assert was_heard_by_boards(result.survey)


def test_the_scans_of_a_walk_lie_along_its_path(tmp_path):
    time_s = 3.0 * np.arange(10)
    places = np.column_stack([time_s / 2, np.full(10, 4), np.zeros(10)])
    write_log(tmp_path / "walk.csv", time_s, scans_at(places, np.random.default_rng(0)))
    write_csv(tmp_path / "path.csv", ["time_s", "x", "y"], [(3, 1.5, 4), (24, 12, 4)])
    table = write_csv(tmp_path / "survey.csv", ["file", "path"], [("walk.csv", "path.csv")])
    assert screened(table).visits.xy == pytest.approx(places[1:9, :2])


def test_only_the_log_with_a_mistyped_place_is_left_out(tmp_path, caplog):
    stated = POINTS.copy()
    stated[0, :2] = 15, 11
    table, _ = survey_of_logs(tmp_path, 4.0 * np.arange(8), stated=stated)
    assert [each.file.name for each in screened(table).survey.train] == [
        f"{i}.csv" for i in range(1, len(POINTS))
    ]
    assert "line 2 (0.csv): left out" in caplog.text


@pytest.mark.parametrize(("most", "kept"), [(census.MAX_LEVEL_LINKS, 1000), (900, 900)])
def test_a_thousand_senders_are_kept_up_to_the_limit(tmp_path, monkeypatch, caplog, most, kept):
    monkeypatch.setattr(census, "MAX_LEVEL_LINKS", most)
    levels = np.where(np.arange(1000) // 100 == np.arange(10)[:, None], -70, np.nan)
    rows = [(index, 0, "train", *scan) for index, scan in enumerate(levels)]
    table = write_csv(tmp_path / "scans.csv", ["x", "y", "split", *(f"ap{i}" for i in range(1000))], rows)
    assert len(screened(table).visits.links) == kept
    assert ("and 50 more" in caplog.text) == (kept < 1000)
