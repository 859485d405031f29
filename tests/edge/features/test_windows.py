from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.features.preprocessor import Preprocessor
from edge.features.windows import IndependentWindower, TrackedWindower
from firmware_bridge.packets import Layout
from tests.signals import SMALL, flat_packets

OTHER = Layout(2, 1, (-1, 1), has_phase=False)


def preprocessor(second_layout=SMALL):
    return Preprocessor([Link("a", SMALL, True), Link("b", second_layout, True)], csi_moments)


def tracked(hold_s=(1, 1)):
    return TrackedWindower(preprocessor(), np.array(hold_s))


def table(windower, batches):
    """Ends, counts and mean levels."""
    windows = list(windower.windows_of(batches))
    return (
        np.concatenate([each.end_s for each in windows]),
        np.concatenate([each.moments.count for each in windows]),
        np.concatenate([each.moments.means[..., 0] for each in windows]),
    )


def test_an_independent_window_closes_when_any_sender_has_ten_and_the_tail_is_dropped():
    fast = flat_packets(np.arange(25) * 100.0, "a", -np.arange(25))
    slow = flat_packets([50, 850, 950, 2050], "b", [-60, -70, -80, -90], OTHER)
    end_s, count, level = table(IndependentWindower(preprocessor(OTHER)), [[fast, slow]])
    assert end_s.tolist() == [900, 1900]
    assert count.tolist() == [[10, 2], [10, 1]]
    assert level.tolist() == [[-4.5, -65], [-14.5, -80]]


def test_a_short_file_still_gives_one_window():
    assert table(IndependentWindower(preprocessor()), [[flat_packets([0, 1, 2])]])[1].tolist() == [[3, 0]]


@pytest.mark.parametrize("make", [tracked, lambda: IndependentWindower(preprocessor())])
@given(cuts=st.sets(st.integers(1, 299), max_size=40))
def test_windows_do_not_depend_on_how_packets_are_batched(make, cuts):
    rng = np.random.default_rng(0)
    packets = flat_packets(
        rng.exponential(0.03, 300).cumsum(), rng.choice(["a", "b", "x"], 300), rng.normal(-50, 5, 300)
    )
    pieces = [[packets[start:stop]] for start, stop in pairwise([0, *sorted(cuts), 300])]
    for split, whole in zip(table(make(), pieces), table(make(), [[packets]]), strict=True):
        assert split == pytest.approx(whole, abs=1e-3)


def test_tracked_windows_come_only_when_packets_do():
    end_s, _, _ = table(tracked(), [[flat_packets([100, 100.1, 100.25, 107.05])]])
    assert end_s == pytest.approx([100.2, 100.4, 107.2])


def test_the_newest_packets_count_most():
    time_s = np.arange(200) / 100
    _, _, level = table(tracked(), [[flat_packets(time_s, "a", np.where(time_s < 1, -40, -60))]])
    assert level[4, 0] == pytest.approx(-40)
    assert -60 < level[5, 0] < -55
    assert level[-1, 0] == pytest.approx(-60, abs=0.1)


def test_a_slow_sender_counts_beside_a_fast_one_until_it_falls_silent():
    batch = [flat_packets(np.arange(8000) / 1000, "a"), flat_packets([0.0, 1, 2, 3], "b", -70)]
    end_s, count, level = table(tracked((1, 2)), [batch])
    assert level[end_s < 5.1, 1] == pytest.approx(-70)
    assert not count[end_s > 5.5, 1].any()


def test_a_clock_that_stands_still_cannot_pile_packets_up():
    windower, groups = tracked(), preprocessor().select([flat_packets(np.zeros(10_000))]).groups
    assert any(windower.add(groups) for _ in range(11))


def test_moments_add():
    packets, summer = flat_packets(np.arange(6), "a", -np.arange(6)), preprocessor()

    def summed(some):
        return summer.sum_windows(summer.select([some]).groups, np.zeros(len(some), int), 1)

    both = summed(packets[:2]) + summed(packets[2:])
    assert both.count.tolist() == [[6, 0]]
    assert both.sums == pytest.approx(summed(packets).sums)


def test_a_sender_on_another_channel_is_missing():
    chooser = Preprocessor([Link("a", SMALL, True, (5180e6,))], csi_moments)
    surveyed, unknown, moved = (
        [replace(flat_packets([0]), carrier_hz=hertz)] for hertz in (5180e6, None, 5200e6)
    )
    assert [len(chooser.select(batch).groups) for batch in (surveyed, unknown, moved)] == [1, 1, 0]
    assert chooser.select(moved).unmatched == [(Link("a", SMALL, True, (5200e6,)), 1)]


def test_a_fast_senders_window_is_the_same_when_it_is_summed_as_it_comes():
    packets = flat_packets(np.arange(700) / 1000, "a", np.random.default_rng(0).normal(-50, 5, 700))
    pieces = [[packets[start : start + 7]] for start in range(0, 700, 7)]
    for split, whole in zip(table(tracked(), pieces), table(tracked(), [[packets]]), strict=True):
        assert split == pytest.approx(whole, abs=1e-3)
    assert next(tracked().windows_of(pieces)).age_s == pytest.approx(
        next(tracked().windows_of([[packets]])).age_s[:1]
    )


def test_links_of_one_layout_with_and_without_rssi_each_keep_their_own_level():
    summer = Preprocessor([Link("a", SMALL, True), Link("b", SMALL, False)], csi_moments)
    packets = flat_packets(np.arange(3), ["b", "a", "b"], [np.nan, -40, -90])
    raw_db = 20 * np.log10(np.abs(packets.csi).mean())
    assert table(IndependentWindower(summer), [[packets]])[2][0] == pytest.approx([-40, raw_db], abs=1e-3)
