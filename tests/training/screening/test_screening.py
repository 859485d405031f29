import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from rich.progress import Progress

from edge.features.csi_moments import csi_moments
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from tests.training.screening.changing_site import ChangingSite
from training.examples.csi import CsiExamples
from training.grid import lay_out_grid
from training.radio_map.coverage import chance_of_hearing
from training.radio_map.link_fit import LinkFit, choose_moments
from training.screening import census
from training.screening.contradictions import walks_that_jump
from training.screening.screen import screen_survey
from training.simulator.card import sender_address
from training.survey import decoded_once
from training.survey.decoded_once import SurveyCaptures
from training.survey.survey import Recording, Walk, read_survey

FEW_POINTS = [(x, y) for x in (1.5, 5.5, 10.5) for y in (0.5, 3.5)]


def screened(table):
    return screen_survey(
        read_survey(table), SurveyCaptures(None), CsiExamples, csi_moments, Progress(disable=True)
    )


def new_site(folder, **plan):
    return ChangingSite(folder, **{"size_m": (12, 4), "packets": 6} | plan)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    site = new_site(tmp_path_factory.mktemp("surveyed"))
    site.record(site.grid(), "monday")
    return site


def edited(site, changes):
    return site.table([row | changes.get(index, {}) for index, row in enumerate(site.rows)])


@pytest.mark.slow
def test_a_clean_survey_loses_nothing_and_is_decoded_once(surveyed, caplog, monkeypatch):
    readings, decode = Counter(), Capture.__iter__
    monkeypatch.setattr(Capture, "__iter__", lambda self: readings.update([self.path]) or decode(self))
    visits = screened(surveyed.table()).visits
    assert (len(visits), visits.not_there_yet, caplog.text) == (48, None, "")
    assert set(readings.values()) == {1}
    readings.clear()
    monkeypatch.setattr(decoded_once, "MOST_KEPT_BYTES_OF_SURVEY", 10**6)
    assert np.array_equal(screened(surveyed.table()).visits.of_link[0].runs, visits.of_link[0].runs)
    assert set(readings.values()) == {1, 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({45: {"x": 115}}, "placed at (115, 1.5)"),
        ({45: {"x": 115}, 46: {"x": 115}, 2: {"y": -25}}, "placed at (0.5, -25)"),
        ({45: {"x": 1.15}}, "placed at (1.15, 1.5), but its signal is like that around ("),
        ({5: {"x": 10.5}}, "placed at (10.5, 1.5)"),
        ({7: {"warning": "Levels changed by up to 9 dB."}}, "flagged as poor: Levels changed"),
    ],
)
def test_wrong_rows_are_named_and_leave_no_trace(surveyed, caplog, changes, reason):
    result = screened(edited(surveyed, changes))
    assert caplog.text.count("left out") == len(changes)
    assert reason in caplog.text
    for index in changes:
        assert f"line {index + 2} ({index + 1}.npz): left out" in caplog.text
    clean = screened(surveyed.table([row for index, row in enumerate(surveyed.rows) if index not in changes]))
    assert result.survey.train == clean.survey.train
    assert np.array_equal(result.visits.xy, clean.visits.xy)


@pytest.mark.slow
def test_a_mistyped_floor_is_left_out(surveyed, caplog):
    result = screened(edited(surveyed, {index: {"floor": 11 if index == 20 else 1} for index in range(48)}))
    assert result.survey.floors == [1]
    assert "line 22" in caplog.text


def test_a_lone_point_with_a_signal_of_its_own_is_kept(tmp_path):
    site = new_site(tmp_path, size_m=(25, 4))
    site.record([*site.grid()[:32], (22, 2)], "monday")
    assert len(screened(site.table()).visits) == 33


@pytest.mark.slow
def test_one_boards_mistyped_row_is_left_out_alone(tmp_path, caplog):
    site = new_site(tmp_path, boards=True)
    site.record(site.grid(), "monday")
    assert len(screened(edited(site, {101: {"x": 65}})).visits) == 48
    assert caplog.text.count("left out") == 1
    assert "line 103 " in caplog.text


def test_a_survey_of_only_poor_rows_is_refused(surveyed):
    with pytest.raises(WavefixError, match=r"every train row is flagged.*empty its cell"):
        screened(edited(surveyed, {index: {"warning": "Too few packets."} for index in range(48)}))


def test_a_mistyped_waypoint_is_told_from_a_fast_vehicle():
    def walk(seconds, *xs):
        return Recording(Path("walk"), Walk(seconds * np.arange(len(xs)), np.array([(x, 0) for x in xs])))

    mistyped = walk(5, 1, 6, 110, 16)
    assert walks_that_jump([walk(5, 0, 6), mistyped]).keys() == {mistyped}
    assert not walks_that_jump([walk(2, 0, 10, 22, 30)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["hummingboard", "crisloc-lab", "crisloc-building", "csu-nexmon", "esp32-grid"]
)
def test_real_surveys_lose_nothing(shared, name):
    table = shared / "surveys" / name / "survey.csv"
    result = screened(table)
    assert result.survey.train == read_survey(table).train
    assert result.visits.not_there_yet is None


@pytest.mark.slow
@pytest.mark.parametrize(("boards", "session"), [(True, "friday"), (False, "friday"), (False, "monday")])
def test_a_sender_added_later_is_expected_between_its_few_points(tmp_path, caplog, boards, session):
    caplog.set_level(logging.INFO)
    site = new_site(tmp_path, boards=boards)
    site.record(site.grid(), "monday", without=[0])
    site.record(np.add(FEW_POINTS, 0.2), session)
    visits = screened(site.table()).visits
    assert visits.not_there_yet.sum(axis=0).tolist() == [48, 0, 0, 0]
    assert "learnt from the 6 points since" in caplog.text
    assert chance_of_hearing(visits, np.array([[3.5, 2.0]]), np.zeros(1, int), 1.0)[0, 0] > 0.85


def test_a_sender_out_of_range_of_the_first_days_wing_was_simply_not_heard(tmp_path):
    site = new_site(tmp_path)
    site.record(site.grid()[:24], "monday", without=[0])
    site.record(site.grid()[24:], "friday")
    assert screened(site.table()).visits.not_there_yet is None


@pytest.mark.slow
def test_a_sender_named_as_moved_is_learnt_from_the_new_points_only(tmp_path):
    site = new_site(tmp_path)
    site.record(site.grid(), "2027-01-04")
    site.site.senders_xy[0] = (6, 2)
    site.record(FEW_POINTS, "2027-02-01", moved=sender_address(0).replace(":", "-"))
    visits = screened(site.table(site.rows[48:] + site.rows[:48])).visits
    assert [len(heard.visit) for heard in visits.of_link] == [6, 54, 54, 54]
    # Real windows of the old visits must not teach that the sender is silent at the revisited points.
    source = CsiExamples(
        visits, lay_out_grid(visits.points_xy, visits.points_floor, 4096), np.random.default_rng(0)
    )
    examples = source.draw(4000)
    is_real = (examples.xy[:, None] == FEW_POINTS).all(axis=2).any(axis=1)
    assert examples.weights["expected"][is_real, 0].mean() > 0.85


def test_a_removed_sender_is_dropped_and_a_misspelt_one_refused(surveyed, caplog):
    last = {"session": "friday", "moved": sender_address(1)}
    assert len(screened(edited(surveyed, {47: last})).visits.links) == 3
    assert f"{sender_address(1)} is left out of the model" in caplog.text
    with pytest.raises(WavefixError, match=r"line 49 .*names hal, which no train row hears"):
        screened(edited(surveyed, {47: last | {"moved": "hal"}}))


def test_beyond_the_limit_each_point_keeps_its_senders_and_the_rest_are_named(tmp_path, caplog, monkeypatch):
    site = new_site(tmp_path, senders=8)
    site.record(site.grid()[:12], "monday", without=[5, 6, 7])
    site.record(site.grid()[12:16], "monday", without=range(5))
    monkeypatch.setattr(census, "MAX_LINKS", 6)
    kept = {link.sender for link in screened(site.table()).visits.links}
    assert len(kept) == 6
    assert kept > {sender_address(each) for each in (5, 6, 7)}
    assert all((sender in caplog.text) != (sender in kept) for sender in map(sender_address, range(8)))
    monkeypatch.setattr(census, "MAX_LINKS", 5)
    with pytest.raises(WavefixError, match="a model for each part"):
        screened(site.table())


def test_a_late_sender_is_not_taken_to_be_as_loud_everywhere_as_at_its_few_points(tmp_path):
    site = new_site(tmp_path)
    site.record(site.grid(), "monday", without=[0])
    site.record(site.grid()[:6], "friday")
    visits, far_end = screened(site.table()).visits, np.array([[11.5, 2.0]])
    fits = [LinkFit(visits, link, far_end, np.zeros(1, int), 1.0) for link in range(4)]
    assert fits[0].values[0, 0] < visits.of_link[0].mean[:, 0].mean() - 3
    late, *others = (np.count_nonzero(shown) for shown in choose_moments(fits))
    assert late == 1 < min(others)
