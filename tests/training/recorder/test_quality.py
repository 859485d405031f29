from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.packets import Layout, Packets
from firmware_bridge.sources import open_source
from tests.commands import eventually
from training.recorder import buffer, recorder
from training.recorder.buffer import RecordingBuffer, by_sender
from training.recorder.folder import SurveyFolder
from training.recorder.quality import expected_senders, warnings
from training.recorder.route import Route
from training.recorder.saving import Labels, save_recording
from training.recorder.sheet import read_entries
from training.survey.survey import read_survey

LAYOUT = Layout(1, 1, tuple(range(52)))
POINT, LEG = Route(places=[(0, 0)]), Route(places=[(0, 0), (3, 0)])
EXPECTED = {name: frozenset([(LAYOUT, 2.437e9)]) for name in "ab"}
STEADY = np.arange(0, 3, 0.1)


def sent(sender, time_s=STEADY, level_dbm=-50):
    count = len(time_s)
    levels = np.broadcast_to(np.float32(level_dbm), count)
    csi = (
        np.ones((count, 1, 1, 52), np.complex64)
        * np.exp(1j * time_s, dtype=np.complex64)[:, None, None, None]
    )
    return Packets(LAYOUT, csi, time_s, np.full(count, sender), levels, 2.437e9)


@pytest.mark.parametrize(
    ("route", "groups", "seconds", "warning"),
    [
        (POINT, [sent("a"), sent("b"), sent("passer-by", STEADY[:1])], 3, None),
        (POINT, [sent("a", level_dbm=np.nan), sent("b", level_dbm=np.nan)], 3, None),
        (POINT, [sent("a"), sent("b", STEADY[:2])], 3, "Little or nothing from b"),
        (POINT, [sent("a"), replace(sent("b"), carrier_hz=2.412e9)], 3, "from b have another channel"),
        (POINT, [sent(name, STEADY[::5]) for name in "ab"], 3, "No sender gave over 6"),
        (POINT, [sent(name, STEADY[:10]) for name in "ab"], 4, "Nothing arrived for 3.1 s"),
        (POINT, [sent(name, level_dbm=-50 - 5 * STEADY) for name in "ab"], 3, "changed by up to 10 dB"),
        (LEG, [sent(name, level_dbm=-50 - 5 * STEADY) for name in "ab"], 3, None),
        (LEG, [sent(name, STEADY[:10]) for name in "ab"], 1, "3.0 m/s"),
        (LEG, [sent(name, STEADY[::10]) for name in "ab"], 3, "too slow for this pace"),
    ],
)
def test_each_fault_gets_its_own_warning(route, groups, seconds, warning):
    found = warnings(route, seconds, by_sender(groups), EXPECTED)
    assert [warning in each for each in found] == [True] * bool(warning), found


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hummingboard", "esp32-grid", "crisloc-building"])
def test_few_recordings_of_real_surveys_are_called_poor(shared, name):
    folder = shared / "surveys" / name
    entries = [entry for entry in read_entries(folder / "survey.csv") if entry["split"] == "train"][:60]
    poor, most_expected = 0, 0
    for index, entry in enumerate(entries):
        heard = by_sender(chain.from_iterable(Capture(folder / entry["file"])))
        expected = expected_senders(entry.route, entries[:index], folder, boards=False)
        seconds = np.ptp(np.concatenate([each.time_s for each in heard.values()]))
        poor += bool(warnings(entry.route, seconds, heard, expected))
        most_expected = max(most_expected, len(expected))
    assert most_expected > 0
    assert poor <= len(entries) / 30


@pytest.mark.parametrize("boards", [False, True])
def test_a_moved_sender_is_expected_only_from_what_was_recorded_since(tmp_path, boards):
    def record(x, session, **cells):
        recording = RecordingBuffer(0, is_on_own_clock=True)
        recording.add([sent("hall"), sent("Lab")], 3)
        with closing(SurveyFolder(tmp_path)) as folder:
            cells["session"] = session
            save_recording(folder, recording, Route(places=[(x, 0)]), 3, cells, None)

    def expected_at(x):
        entries = read_entries(tmp_path / "survey.csv")
        return set(expected_senders(Route(places=[(x, 0)]), entries, tmp_path, boards))

    record(0, "2027-01-02")
    assert expected_at(0) == {"hall", "Lab"}
    record(20, "2027-01-05", moved="LAB")
    record(40, "2027-01-05")
    record(60, "2027-01-03")  # listed last, but from before the move
    assert [expected_at(x) for x in (0, 20, 40, 60)] == [{"hall"}, {"hall"}, {"hall", "Lab"}, {"hall"}]


def test_a_long_recording_is_thinned_evenly_within_its_memory(monkeypatch):
    monkeypatch.setattr(buffer, "MAX_BYTES", 2**20)
    long = RecordingBuffer(0, is_on_own_clock=False)
    for second in range(100):
        long.add([sent("a", 500 + second + np.arange(200) / 200)], second + 1.0 + 0.3 * (second % 7))
    assert long.counts == {"a": 20_000}
    assert 2**18 < sum(packets.csi.nbytes for packets in long.groups) < 2**20
    assert np.median(by_sender(long.groups)["a"].time_s) == pytest.approx(550, abs=5)
    assert long.clock_ahead_s == pytest.approx(500, abs=0.01)  # late batches do not shift it


def test_boards_late_packets_keep_their_own_times_on_a_walk(tmp_path):
    leg = RecordingBuffer(100.0, is_on_own_clock=True)
    for time_s in 99.6 + STEADY:
        leg.add([sent(board, np.array([time_s + 0.01])) for board in ("hall", "lab")], time_s + 0.45)
    with closing(SurveyFolder(tmp_path)) as folder:
        save_recording(folder, leg, LEG, 103.0, {}, newcomers=None)
    (walk,) = read_survey(tmp_path / "survey.csv").recordings
    time_s = np.concatenate([packets.time_s for batch in walk.open(None) for packets in batch])
    assert [each.board for each in walk.boards] == ["hall", "lab"]
    np.testing.assert_allclose(np.sort(walk.truth(time_s)[1][:, 0]), STEADY[:26].repeat(2) + 0.01, atol=1e-6)


def test_a_missing_device_saves_nothing_and_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SILENT_S", 0.1)
    with (
        closing(open_source(f"esp32://{tmp_path}/unplugged")) as source,
        closing(SurveyFolder(tmp_path)) as folder,
        closing(recorder.Recorder(source, folder, 0.1)) as recording,
    ):
        recording.start(POINT, Labels("2027-01-02"))
        outcome = eventually(lambda: recording.status().outcome)
        assert (outcome.saved, folder.entries()) == (False, [])
        assert "plugged in" in outcome.warnings[0]
        assert "plugged in" in recording.status().alarm
