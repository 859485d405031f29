"""What a survey keeps of anchors and of passers-by."""

import logging
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.packets import Layout
from tests.signals import flat_packets, save
from training.recorder import newcomers as newcomers_module
from training.recorder.buffer import RecordingBuffer
from training.recorder.folder import SurveyFolder
from training.recorder.newcomers import Newcomers
from training.recorder.route import Route
from training.recorder.saving import save_recording
from training.recorder.waiting import stored_packets
from training.screening import census
from training.survey.survey import read_survey

ANCHOR, CORNER, PHONE = "24:0a:c4:00:00:01", "02:00:00:00:00:07", "da:a1:19:00:00:2a"
WIDE = Layout(1, 1, (-4, -3, -2, -1, 1, 2, 3, 4), has_phase=False)


def heard(sender, count=20, span_s=3.0, level_dbm=-50.0, **options):
    packets = flat_packets(np.linspace(0, span_s, count), sender, level_dbm, **options)
    gain = np.random.default_rng(count).uniform(1, 2, (count, 1, 1, 1)).astype(np.float32)
    return replace(packets, csi=packets.csi * gain)


@contextmanager
def surveying(path, session="2027-01-04", known=()):
    """Gives a function that records a route, at which `ANCHOR` and some others are heard."""
    with closing(SurveyFolder(path)) as folder:
        newcomers = Newcomers(folder, known)

        def record(places, *others, anchor=True, warning=""):
            buffer = RecordingBuffer(0.0, is_on_own_clock=True)
            buffer.add([heard(ANCHOR)] * anchor + list(others), 3.0)
            route = Route(places=places if isinstance(places, list) else [places])
            cells = {"session": session, "split": "train", "warning": warning}
            save_recording(folder, buffer, route, 3.0, cells, newcomers)

        yield record
        newcomers.settle(is_last=True)


def senders_in(path):
    return Counter(sender for packets in stored_packets(path) for sender in packets.sender.tolist())


def packets_of(sender, folder):
    return [senders_in(path)[sender] for path in sorted(folder.glob("captures/*.npz"))]


def is_stored(address, folder):
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return any(address.encode(coding) in content for coding in ("ascii", "utf-32-le"))


def waiting(folder):
    return sum(senders_in(path).total() for path in folder.glob("waiting/*.npz"))


def test_a_passer_by_is_never_named_and_is_gone_when_the_run_ends(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with surveying(tmp_path) as record:
        for x in range(6):
            record((x, 0), *[heard(PHONE, 4, span_s=0.5)] * (x in (0, 2)))
            assert not is_stored(PHONE, tmp_path)
    assert (waiting(tmp_path), packets_of(ANCHOR, tmp_path)) == (0, [20] * 6)
    assert is_stored(ANCHOR, tmp_path)
    assert "Forgot 1 sender" in caplog.text


def test_one_who_stood_by_the_first_point_loses_its_name_at_the_third(tmp_path):
    with surveying(tmp_path) as record:
        record((0, 0), heard(PHONE))
        record((1, 0), warning=f"Little or nothing from {PHONE}, heard well nearby.")
        record((2, 0))
        assert not is_stored(PHONE, tmp_path)
    assert "nothing from a new sender, heard" in (tmp_path / "survey.csv").read_text()
    assert packets_of(ANCHOR, tmp_path) == [20] * 3


def test_a_steady_sender_is_forgotten_amid_silent_points_but_not_in_a_corner(tmp_path):
    with surveying(tmp_path) as record:
        for place in np.ndindex(4, 4):
            record(place, *{(0, 0): [heard(CORNER, 7)], (1, 1): [heard(PHONE)]}.get(place, []))
    assert waiting(tmp_path) == 7
    with surveying(tmp_path, "2027-01-05") as record:
        record((-1, 0), heard(CORNER, 8))
        record((-1, -1), heard(CORNER, 9))
    assert packets_of(CORNER, tmp_path) == [7, *[0] * 15, 8, 9]
    assert waiting(tmp_path) == 0


@pytest.mark.parametrize("first", [heard(CORNER, 1), heard(CORNER, 12, level_dbm=-88, layout=WIDE)])
def test_an_anchor_first_heard_at_the_last_point_gets_those_very_packets_back_months_later(tmp_path, first):
    with surveying(tmp_path) as record:
        for x in range(4):
            record((x, 0), *[first] * (x == 3))
    assert not is_stored(CORNER, tmp_path)
    with surveying(tmp_path, "2027-06-01"):
        pass  # opened only to look
    with surveying(tmp_path, "2027-06-01") as record:
        for x in (4, 5, 6):
            record((x, 0), heard(CORNER))
    assert packets_of(CORNER, tmp_path) == [0, 0, 0, len(first), 20, 20, 20]
    stored = stored_packets(tmp_path / "captures/00004.npz")
    (back,) = [each[each.sender == CORNER] for each in stored if CORNER in each.sender]
    assert back.layout == first.layout
    for column in ("csi", "time_s", "rssi_dbm"):
        np.testing.assert_array_equal(getattr(back, column), getattr(first, column))


@pytest.mark.parametrize(("session", "left"), [("2027-02-03", 20), ("2027-02-04", 0)])
def test_nobody_waits_for_over_thirty_days(tmp_path, session, left):
    with surveying(tmp_path) as record:
        for x in range(4):
            record((x, 0), *[heard(PHONE)] * (x == 3))
    with surveying(tmp_path, session) as record:
        record((50, 0))
    assert waiting(tmp_path) == left


def test_a_wing_that_hears_no_known_anchor_loses_nothing(tmp_path):
    with surveying(tmp_path) as record:
        for x in range(6):
            record((x, 0), *[heard(CORNER)] * (x >= 3), anchor=x < 3)
            for recording in read_survey(tmp_path / "survey.csv").train:  # an empty capture opens too
                assert all(len(packets) for batch in recording.open(None) for packets in batch)
    assert packets_of(CORNER, tmp_path) == [0, 0, 0, 20, 20, 20]


def test_an_alias_or_a_walk_makes_an_anchor_at_once(tmp_path):
    with surveying(tmp_path, known=[PHONE]) as record:
        for x in range(3):
            record((x, 0))
        record([(0, 1), (3, 1)], heard(CORNER, census._FEWEST_PACKETS_ON_A_WALK), heard(PHONE, 2))
    assert senders_in(tmp_path / "captures/00004.npz") == {ANCHOR: 20, CORNER: 30, PHONE: 2}


def test_earlier_captures_count_and_are_left_as_they_are(tmp_path):
    (tmp_path / "captures").mkdir()
    everyone = replace(heard(ANCHOR, 30), sender=np.array([ANCHOR, CORNER, PHONE] * 10))
    old = [save(tmp_path / f"captures/0000{n}.npz", everyone[: 30 if n == 1 else 2]) for n in (1, 2)]
    (tmp_path / "survey.csv").write_text("file,x,y\ncaptures/00001.npz,0,0\ncaptures/00002.npz,1,0\n")
    before = [path.read_bytes() for path in old]
    with surveying(tmp_path) as record:
        record((2, 0), heard(CORNER, 1), heard(PHONE))
    assert senders_in(tmp_path / "captures/00003.npz") == {ANCHOR: 20, CORNER: 1}
    assert [path.read_bytes() for path in old] == before


def test_a_crash_while_packets_join_their_capture_neither_loses_nor_doubles_them(tmp_path, monkeypatch):
    write = newcomers_module.write_waiting

    def crash_at_the_fourth(folder, name, *rest):
        if name == "00004.npz":
            raise KeyboardInterrupt
        write(folder, name, *rest)

    with surveying(tmp_path) as record:
        for x in range(5):
            record((x, 0), *[heard(CORNER)] * (x >= 3))
    monkeypatch.setattr(newcomers_module, "write_waiting", crash_at_the_fourth)
    with pytest.raises(KeyboardInterrupt), surveying(tmp_path) as record:
        record((5, 0), heard(CORNER))
    monkeypatch.setattr(newcomers_module, "write_waiting", write)
    with surveying(tmp_path):
        pass
    assert (packets_of(CORNER, tmp_path), waiting(tmp_path)) == ([0, 0, 0, 20, 20, 20], 0)


def test_an_anchors_packets_wait_for_a_capture_that_was_moved_away(tmp_path):
    capture = tmp_path / "captures/00004.npz"
    with surveying(tmp_path) as record:
        for x in range(4):
            record((x, 0), *[heard(CORNER)] * (x == 3))
        capture.rename(tmp_path / "aside")
        for x in (4, 5):
            record((x, 0), heard(CORNER))
    (tmp_path / "aside").rename(capture)
    with surveying(tmp_path):
        pass
    assert senders_in(capture)[CORNER] == 20


def test_a_damaged_waiting_file_is_named_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "waiting").mkdir()
    (tmp_path / "waiting/00001.npz").write_bytes(b"PK")
    with surveying(tmp_path) as record:
        record((0, 0))
    assert "00001.npz: is damaged" in caplog.text
    assert packets_of(ANCHOR, tmp_path) == [20]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.sets(st.sampled_from([CORNER, PHONE]))), min_size=1, max_size=8)
)
def test_every_sender_that_train_could_use_keeps_every_packet(tmp_path_factory, visits):
    folder, latest = tmp_path_factory.mktemp("site"), dict(visits)
    with surveying(folder) as record:
        for x, others in visits:
            record((x, 0), *map(heard, sorted(others)))
    recordings = read_survey(folder / "survey.csv").train
    for sender in (CORNER, PHONE):
        places = {x for x, others in latest.items() if sender in others}
        if len(places) >= min(census._FEWEST_PLACES, len(latest)):
            kept = {each.place[0]: senders_in(each.file)[sender] for each in recordings}
            assert kept == {x: 20 * (x in places) for x in latest}
