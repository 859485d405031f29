"""`wavefix survey` in a terminal."""

from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from firmware_bridge.errors import WavefixError
from firmware_bridge.sources import open_source
from tests.commands import daemon, eventually, refusal
from tests.running import running, simulated_esp32
from tests.signals import save
from training.recorder.route import Route, note_recording, recording_under_way
from training.simulator.surveyor import TAG_ADDRESS, SimulationPlan, build, heard_by
from training.survey.survey import read_survey
from wavefix.survey_terminal import parse_place


def packets_of(recording):
    groups = [packets for batch in recording.open(None) for packets in batch]
    return [
        np.concatenate([getattr(each, name) for each in groups]) for name in ("time_s", "sender", "rssi_dbm")
    ]


@pytest.mark.slow
def test_a_survey_is_killed_in_mid_walk_and_resumed_without_loss(tmp_path):
    site = tmp_path / "site"
    with simulated_esp32(tmp_path) as device:
        options = ("--source", device.line(), "--out", site, "--seconds", 3)
        with running("survey", *options, "--session", "2026-03-01") as first:
            for line in ("zone Lab", "1 1", "walk 1 4 to 3 4 to 3 2", ""):
                first.type(line)
            device.has_said("Reached (3, 4)")
            first.type("")
            eventually(lambda: recording_under_way(site) == Route(places=[(3, 4), (3, 2)]))
            first.process.kill()
        with running("survey", *options) as second:
            for line in ("1 1", "redo", "undo", "floor -1", "9,5; 4", "nonsense", "quit"):
                second.type(line)
            assert second.process.wait(60) == 1
    assert "The recording at (3, 4) to (3, 2) was cut short. `redo` makes it again." in second.err
    assert [line.partition(" (")[0] for line in second.out] == [
        *("Saved", "Replaced", "Restored the earlier recording at", "Saved")
    ]
    assert "1 line(s) or recording(s) failed" in second.err[-1]
    point, leg, revisit, cellar = read_survey(site / "survey.csv").recordings
    today = date.today().isoformat()
    assert [(each.place, each.floor, each.session, each.zone) for each in (point, revisit, cellar)] == [
        *[((1, 1), 0, "2026-03-01", "Lab"), ((1, 1), 0, today, ""), ((9.5, 4), -1, today, "")]
    ]
    assert leg.place.xy.tolist() == [[1, 4], [3, 4]]
    time_s, *_ = packets_of(leg)
    assert np.ptp(leg.place.time_s) > 1.8  # two metres, at the simulator's pace
    assert len(leg.truth(time_s)[0]) > 0.7 * len(time_s)  # the path is on the capture's clock

    # The levels are those of the place that was typed.
    _, card, _ = build(SimulationPlan((10, 5), 6, antennas=1))
    for recording in (point, cellar):
        _, sender, rssi_dbm = packets_of(recording)
        there = card.record(recording.place + np.random.default_rng(0).uniform(-0.03, 0.03, (600, 2)))
        for name in np.unique(there.sender):
            assert rssi_dbm[sender == name].mean() == pytest.approx(
                there.rssi_dbm[there.sender == name].mean(), abs=3
            )


@pytest.mark.slow
def test_a_piped_walk_swallows_no_point_and_what_would_mislead_is_said(tmp_path):
    _, card, _ = build(SimulationPlan((10, 5), 3))
    heard = card.record(np.tile([2.0, 2.0], (100, 1)))
    file = save(tmp_path / "old.npz", replace(heard, time_s=heard.time_s / 10))
    (tmp_path / "survey.csv").write_text("file;x;y;session\nold.npz;2,0;2,0;02.01.2027\n")
    (tmp_path / "zones.geojson").touch()
    lines = [
        "\N{BYTE ORDER MARK}1 1",
        "walk 1 1 to 5 1",
        "6 1",
        "walk 1 2 to 5 2",
        "",
        "7 1",
        "walk 1 3 to 5 3",
    ]
    with running("survey", "--source", file, "--out", tmp_path, "--seconds", 0.1) as survey:
        survey.type("\n".join(lines))
        survey.process.stdin.close()
        assert survey.process.wait(60) == 1
    recordings = read_survey(tmp_path / "survey.csv").recordings
    assert [each.place for each in recordings] == [(2, 2), (1, 1), (6, 1), (7, 1)]
    for text in ("played in a loop", "'02.01.2027' counts as another day", "--zones", "3 line(s)"):
        survey.has_said(text)


def test_simulated_boards_each_hear_the_tag_at_their_own_level(tmp_path):
    site, card, _ = build(SimulationPlan((10, 5), 6, antennas=1, boards=True))
    there = card.record(site.senders_xy[0] + np.random.default_rng(0).uniform(-0.03, 0.03, (300, 2)))
    (tmp_path / "site").mkdir()
    note_recording(tmp_path / "site", Route(places=[site.senders_xy[0].tolist()]))
    with simulated_esp32(tmp_path, "--boards") as devices:
        for board in (0, 1):  # 20 dB apart
            with closing(open_source(devices.line(board))) as source:
                (packets, *_) = eventually(lambda: source.read(0.1), 60)
            assert set(packets.sender) == {TAG_ADDRESS}
            expected_dbm = heard_by(board, there).rssi_dbm
            assert expected_dbm.min() - 3 < packets.rssi_dbm[0] < expected_dbm.max() + 3


def test_boards_record_a_tag_together_and_a_dead_board_is_named_at_once(broker, tmp_path):
    _, card, _ = build(SimulationPlan((10, 5), 3, boards=True))
    heard = card.record(np.tile([2.0, 2.0], (200, 1)))
    with ExitStack() as stack:
        boards = {}
        for index, name in enumerate(["hall", "new-lab", "store"]):
            own = heard_by(index, heard)
            file = save(tmp_path / f"{name}.npz", replace(own, time_s=own.time_s / 4))
            options = (
                "--source",
                file,
                "--loop",
                "--broker",
                broker.url,
                "--tag",
                f"{TAG_ADDRESS}=wand",
            )
            boards[name] = stack.enter_context(daemon("--name", name, *options))
        listener = broker.subscribe()
        options = ("--source", broker.url, "--tag", "wand", "--out", tmp_path / "site", "--seconds", 0.6)
        (config := tmp_path / "wavefix.toml").write_text('aliases = { new-lab = "lab" }')
        survey = stack.enter_context(running("survey", *options, "--config", config))
        eventually(
            lambda: (
                sum("/packets/" in each for each in {said["topic"] for said in list(listener.messages)}) == 3
            ),
            60,
        )
        survey.type("2 2")
        assert survey.line().endswith("from 3 boards.")
        boards["store"].kill()
        survey.type("3 2")
        survey.has_said("Little or nothing from store")
    first, second = read_survey(tmp_path / "site/survey.csv").recordings
    assert (first.place, set(packets_of(first)[1])) == ((2, 2), {"hall", "lab", "store"})
    assert [each.board for each in second.boards] == ["hall", "lab"]
    assert "recorded by several boards" in refusal("survey", "--source", file, "--out", tmp_path / "site")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--source", "mqtt://127.0.0.1:1"), "needs both"),
        (("--source", "recording.sigmf-meta"), "not IQ samples"),
        (("--listen", "everywhere"), "expected HOST:PORT"),
    ],
)
def test_a_mistake_is_refused_before_the_folder_is_made(options, cause, tmp_path):
    assert cause in refusal("survey", "--out", tmp_path / "site", *options)
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    "text", ["3.5 -4", "3.5,-4", "3,5 -4", "3,5;-4,0", "(3.5, -4)", " +3.5\t\N{MINUS SIGN}4 "]
)
def test_a_place_as_people_type_it(text):
    assert parse_place(text) == (3.5, -4)


@pytest.mark.parametrize("text", ["3", "3,5,4", "1 2 3", "nan 1", "3 m 4 m"])
def test_what_is_not_clearly_a_place_is_refused(text):
    with pytest.raises(WavefixError, match="is not a place"):
        parse_place(text)
