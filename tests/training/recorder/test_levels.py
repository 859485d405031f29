"""Surveys of bare levels: real points must not be called poor, and faulty ones must."""

import csv
import gzip
import time
from collections import defaultdict
from contextlib import closing
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.live.source import Source
from firmware_bridge.packets import level_packets
from tests.commands import eventually
from tests.edge.building.nodes import reports_of
from training.recorder import recorder as recorder_module
from training.recorder.buffer import by_sender
from training.recorder.folder import SurveyFolder
from training.recorder.quality import warnings
from training.recorder.recorder import Recorder
from training.recorder.route import Route
from training.recorder.saving import Labels

POINT = Route(places=[(0, 0)])


class Scanner(Source):
    """A scan every 5 s, on a clock that each read turns by half a second. `scans` waits for the surveyor."""

    reading_interval_s, reading_lag_s = 5.0, 3.0

    def __init__(self):
        self.now_s, self.scans = 0.0, []

    def read(self, timeout_s):
        if not self.scans:
            time.sleep(0.001)
            return []
        self.now_s += 0.5
        if self.now_s % 5:
            return []
        scan = self.scans.pop(0)
        return [level_packets([self.now_s] * len(scan), list(scan), list(scan.values()))] if scan else []

    def close(self):
        pass


def record(recorder, scanner, place, scans):
    before = recorder.status().outcome
    recorder.start(Route(places=[place]), Labels("2027-01-02"))
    scanner.scans = list(scans)
    eventually(lambda: not scanner.scans and recorder.status().outcome is not before)
    return recorder.status().outcome


@pytest.fixture
def survey(tmp_path, monkeypatch):
    scanner = Scanner()
    monkeypatch.setattr(recorder_module, "time", SimpleNamespace(monotonic=lambda: scanner.now_s))
    with closing(SurveyFolder(tmp_path)) as folder, closing(Recorder(scanner, folder, 3)) as recorder:
        yield recorder, scanner


def test_a_librarys_real_scans_give_no_poor_point_and_no_alarm(shared, survey):
    scans = defaultdict(list)
    with gzip.open(shared / "sites/library/survey.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            place = float(row.pop("x")), float(row.pop("y")), row.pop("floor")
            levels = {name: float(cell) for name, cell in row.items() if cell.startswith("-")}
            scans[place].append(levels)
    places = [place for place in scans if place[2] == next(iter(scans))[2]]
    outcomes = [record(*survey, place[:2], scans[place][:4]) for place in places]
    assert len(outcomes) > 20
    assert [each.warnings for each in outcomes if each.warnings] == []
    assert survey[0].status().alarm is None


def test_a_point_takes_three_scans_and_a_passer_by_is_not_stored(survey, tmp_path):
    fixed, phone = {f"02:00:00:00:00:0{n}": -50.0 - n for n in range(4)}, "06:00:00:00:00:09"
    for x, y in product(range(2), range(2)):
        assert not record(
            *survey, (x, y), [fixed | {phone: -60.0} if x and y else fixed, fixed, fixed]
        ).warnings
    for file in (tmp_path / "captures").iterdir():
        senders = [name for batch in Capture(file) for packets in batch for name in packets.sender]
        assert sorted(senders) == sorted([*fixed] * 3)
    one_left = [dict([*fixed.items()][:1])] * 3
    assert "Nothing from" in record(*survey, (2, 0), one_left).warnings[0]


def heard_in(reports):
    return by_sender([level_packets(*zip(*reports, strict=True))])


def test_an_offices_real_points_are_seldom_poor_even_unsmoothed(shared):
    files = sorted((shared / "sites/ble-office/points").glob("*.csv"))
    points = [heard_in([each for each in reports_of(file, 5) if each[0] < 15]) for file in files]
    assert sum(bool(warnings(POINT, 15, heard, {}, boards=True)) for heard in points) <= len(points) // 40


@pytest.mark.parametrize(
    ("route", "times_s", "slope_db", "expected", "cause"),
    [
        (POINT, [1, 6, 11, 16], 1.5, [], "Hold still"),
        (POINT, [1], 0, [], "one reading"),
        (POINT, [1, 25], 0, [], "Nothing arrived"),
        (POINT, [1, 6, 11], 0, ["a", "b", "dead"], "Nothing from dead"),
        (Route(places=[(0, 0), (15, 0)]), [1, 6, 11], 0, [], "too slow"),
    ],
)
def test_faults_are_named(route, times_s, slope_db, expected, cause):
    heard = heard_in([(time_s, node, -50 - slope_db * time_s) for time_s in times_s for node in "abcd"])
    (warning,) = warnings(route, np.max(times_s) + 1, heard, dict.fromkeys(expected), boards=True)
    assert cause in warning
