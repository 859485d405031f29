"""The recorder's timing, on a clock that the test moves."""

from contextlib import closing, suppress
from dataclasses import replace
from queue import Empty, Queue
from types import SimpleNamespace

import numpy as np

from edge.building.survey_source import HOLD_BACK_S, BoardsSource
from tests.commands import eventually
from training.recorder import recorder as recorder_module
from training.recorder.folder import SurveyFolder
from training.recorder.recorder import Recorder
from training.recorder.route import Route
from training.recorder.saving import Labels
from training.simulator.surveyor import SimulationPlan, build
from training.survey.survey import read_survey


class LateBoards(BoardsSource):
    """Gives out what two boards hear as late as the real one does."""

    def __init__(self):
        _, card, _ = build(SimulationPlan((10, 5), 2, boards=True))
        heard = card.record(np.tile([2.0, 2.0], (60, 1)))
        self.heard = replace(heard, sender=np.where(heard.sender == heard.sender[0], "hall", "lab"))
        self.now_s, self._batches = 0.0, Queue()

    def sleep(self, seconds):
        age_s = self.now_s - HOLD_BACK_S - self.heard.time_s
        self.now_s += seconds
        # A second read shows that the first has been dealt with.
        for batch in ([self.heard[(age_s < 0) & (age_s + seconds >= 0)]], []):
            self._batches.put(batch)
        eventually(self._batches.empty)

    def read(self, timeout_s):
        with suppress(Empty):
            return self._batches.get(timeout=timeout_s)
        return []


def test_a_walk_by_boards_keeps_every_packet_up_to_each_waypoint(tmp_path, monkeypatch):
    boards = LateBoards()
    clock = SimpleNamespace(monotonic=lambda: boards.now_s, sleep=boards.sleep)
    monkeypatch.setattr(recorder_module, "time", clock)
    with closing(SurveyFolder(tmp_path)) as folder, closing(Recorder(boards, folder, 3)) as recorder:
        recorder.start(Route(places=[(0, 0), (2, 0), (2, 2)]), Labels("2027-01-02"))
        for leg in range(2):
            boards.sleep(2.01)
            recorder.reach_waypoint(leg)
            recorder.reach_waypoint(leg)  # as when a phone repeats its request
    first, second = read_survey(folder.table_file).recordings
    assert first.place.time_s.tolist() == [0, 2.01] == [0, second.place.time_s[0]]
    for leg in (first, second):
        time_s = np.concatenate([packets.time_s for batch in leg.open(None) for packets in batch])
        assert len(leg.truth(time_s)[0]) == len(leg.truth(boards.heard.time_s)[0]) > 30
