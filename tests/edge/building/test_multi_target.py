"""Joining boards' windows, on a clock that the tests turn."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.building import multi_target
from edge.building.epochs import PATIENCE_S
from edge.building.multi_target import MultiTargetLocator
from edge.settings import Settings
from tests.edge.building.air import topic, windows_at


@pytest.fixture(scope="module")
def windows(site):
    return windows_at(site / "train/0044.dat")  # at 4.5, 4.5


class Building:
    def __init__(self, model, windows, **settings):
        self.drops, self.windows, self.boards = Counter(), windows, list(windows)
        self.crowd = MultiTargetLocator(
            Settings(model="m", source="mqtt://hub", **settings), model, self.drops
        )
        self.arrivals = []

    def send(self, board, time_s, delay_s=0.0, tag="cart", **changes):
        """Each board's clock is far from the others'."""
        changes = {"clock_s": time_s + 1e5 * self.boards.index(board)} | changes
        payload = self.windows[board].model_copy(update=changes).to_json().encode()
        self.arrivals.append((topic(board, tag), payload, time_s + delay_s))

    def send_all(self, times_s, boards=None, **changes):
        for time_s in times_s:
            for board in boards or self.boards:
                self.send(board, time_s, **changes)

    def run(self):
        """(when, tag, fix), turning the clock 10 ms at a time."""
        waiting, result = sorted(self.arrivals, key=lambda arrival: -arrival[2]), []
        for now_s in np.arange(waiting[-1][2], waiting[0][2] + 5, 0.01).tolist():
            come = []
            while waiting and waiting[-1][2] <= now_s:
                come.append(waiting.pop())
            result += [
                (now_s, *each) for part in self.crowd.fixes(self.crowd.add(come, now_s)) for each in part
            ]
        self.arrivals = []
        return result


@pytest.fixture
def building(model, windows):
    return Building(model, windows)


def test_boards_whose_clocks_disagree_give_one_prompt_fix_a_window(building):
    building.send_all(times_s := np.arange(20) * 0.2)
    when_s, _, fixes = zip(*building.run(), strict=True)
    assert when_s == pytest.approx(times_s, abs=0.011)
    assert {fix.quality for fix in fixes} == {"good"}
    assert (fixes[-1].x_m, fixes[-1].y_m) == pytest.approx((4.5, 4.5), abs=1)


@given(
    st.lists(st.floats(0, 1), min_size=4, max_size=4),
    st.sampled_from([0.2, 1.0]),
    st.randoms(use_true_random=True),
)
def test_unaligned_late_doubled_and_lost_messages_keep_the_rate(model, windows, phases, interval_s, rng):
    building = Building(model, windows)
    for tick in range(12):
        for board, phase in zip(building.boards, phases, strict=True):
            for _ in range(rng.choices([0, 1, 2], [1, 16, 3])[0]):
                building.send(board, (tick + phase) * interval_s, rng.uniform(0, 0.05), interval_s=interval_s)
    fixes = [fix for _, _, fix in building.run()]
    assert 10 <= len(fixes) <= 14
    assert (np.diff([fix.time_s for fix in fixes]) >= 0).all()
    assert set(building.drops) <= {f"sent twice, or out of order: {board}" for board in building.boards}


def test_a_board_that_dies_degrades_the_fixes_and_hardly_delays_them(building):
    building.send_all(np.arange(10) * 0.2)
    building.send_all(np.arange(10, 30) * 0.2, building.boards[1:])
    when_s, _, fixes = zip(*building.run(), strict=True)
    delays_s = np.array(when_s) - np.arange(30) * 0.2
    assert delays_s.max() <= PATIENCE_S + 0.011
    assert delays_s[-10:].max() <= 0.011
    assert {(fix.quality, fix.missing) for fix in fixes[-10:]} == {("degraded", (building.boards[0],))}


def test_messages_held_up_by_an_outage_invent_no_position(building):
    building.send_all([0, 0.2])
    building.send_all([0.4, 0.6], delay_s=3)
    assert len(building.run()) == 2
    assert building.drops == {f"late: {board}": 2 for board in building.boards}


def test_a_board_that_restarts_is_heard_again_at_once(building):
    building.send_all([100, 100.2])
    building.send_all([100.4, 100.6], building.boards[1:])
    for time_s in (100.4, 100.6):
        building.send(building.boards[0], time_s, boot=2, clock_s=time_s - 99)
    assert len(building.run()) == 4
    assert not building.drops


def test_replays_that_start_apart_are_joined_by_their_captures_time(building):
    for start_s in (0, 30):  # and again later
        for index, board in enumerate(building.boards):
            for time_s in np.arange(40) * 0.2:
                building.send(board, start_s + time_s, index, clock_s=time_s, replayed=True, boot=start_s)
        fixes = [fix for _, _, fix in building.run()]
        assert [fix.time_s for fix in fixes] == pytest.approx(np.arange(40) * 0.2)
        assert {fix.quality for fix in fixes} == {"good"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"schema": 2}, "another version"),
        ({"means": "AAAA"}, "malformed"),
        ({"means": "!"}, "malformed"),
        ({"packets": 0}, "malformed"),
        ({"clock_s": float("nan")}, "malformed"),
        ({"layout": "1x1x52-00000000"}, "other antennas, bandwidth or channel"),
        ({"rssi": False}, "other antennas, bandwidth or channel"),
    ],
)
def test_a_bad_message_is_counted_and_the_other_boards_carry_on(building, change, reason):
    bad, *others = building.boards
    building.send_all([0, 0.2], others)
    payload = json.dumps(json.loads(building.windows[bad].to_json()) | change).encode()
    building.arrivals.append((topic(bad, "cart"), payload, 0))
    assert [fix.missing for _, _, fix in building.run()] == [(bad,)] * 2
    assert building.drops == {f"{reason}: {bad}": 1}


@given(st.data())
def test_no_moments_however_wild_give_a_position_that_is_not_a_number(model, windows, data):
    building = Building(model, windows)
    size = len(windows[building.boards[0]].means) // 2
    values = data.draw(st.lists(st.floats(width=16), min_size=3, max_size=3))
    building.send_all([0], building.boards[1:])
    building.send(building.boards[0], 0, means=np.resize(np.array([-50, *values], "<f2"), size).tobytes())
    ((_, _, fix),) = building.run()
    assert np.isfinite([fix.x_m, fix.y_m, fix.radius_m]).all()


def test_a_locator_follows_only_listed_tags_and_only_so_many(model, windows, monkeypatch):
    monkeypatch.setattr(multi_target, "MAX_TAGS", 2)
    building = Building(model, windows, tags={"1": "a", "2": "b", "3": "c"})
    for time_s, tag in enumerate(["z", "a", "$SYS", "b", "c"]):
        building.send_all([time_s], tag=tag)
    assert [tag for _, tag, _ in building.run()] == ["a", "b"]
    assert {key.split(":")[0] for key in building.drops} == {"unlisted tag", "malformed", "over 2 tags"}


def test_lost_tags_make_room_for_new_ones(model, windows, monkeypatch):
    monkeypatch.setattr(multi_target, "MAX_TAGS", 2)
    building = Building(model, windows)
    for time_s, tag in [(0, "a"), (20, "b"), (40, "c"), (60, "b")]:
        building.crowd.forget_silent(time_s)
        building.send_all([time_s], tag=tag)
        assert [name for _, name, _ in building.run()] == [tag]
    assert building.crowd.take_evicted() == ["a"]


def test_a_tag_that_reports_every_30_s_is_lost_only_until_that_is_learned(building):
    lost_s = []
    for time_s in range(400):
        if time_s % 30 == 0 and time_s <= 240:
            building.send_all([time_s])
            ((_, _, fix),) = building.run()
            assert time_s <= 30 or not fix.after_loss
        lost_s += [time_s] * len(building.crowd.forget_silent(time_s))
    assert lost_s == [11, 316]


def test_silent_tags_are_forgotten_even_across_a_change_of_model(building, model, windows):
    building.send_all([0], tag="gone")
    building.send_all([8], tag="here")
    building.run()
    later = Building(model, windows).crowd
    later.take_over(building.crowd)
    assert later.forget_silent(12) == ["gone"]


def test_a_given_patience_is_kept_to_whatever_the_tags_rhythm(model, windows):
    building = Building(model, windows, lost_after_s=60)
    building.send_all([0, 50, 100])
    building.run()
    assert (building.crowd.forget_silent(159), building.crowd.forget_silent(161)) == ([], ["cart"])
