from dataclasses import replace

import numpy as np
import pytest

from edge.daemon.pacing import Pacing
from tests.signals import flat_packets


def nap_s(packets, over_s, values=180, lag_s=0.0, device_s=None, packets_to_go=None):
    """After a read of so many packets, `over_s` after the read before."""
    pacing, device_s = Pacing(), device_s or over_s
    batch = [replace(flat_packets(np.zeros(packets)), csi=np.ones((packets, values)))]
    pacing.note(batch, 500, 10, 0)
    pacing.note(batch, 500 + device_s, 10 + over_s, lag_s)
    return max(pacing.next_read_s(packets_to_go) - 10 - over_s, 0)


def test_a_card_at_its_top_rate_is_read_about_forty_packets_at_a_time():
    assert nap_s(1, 0.001) == pytest.approx(nap_s(22, 0.022))
    assert 0.03 < nap_s(1, 0.001) <= 0.04


def test_a_slow_device_is_read_packet_by_packet():
    assert nap_s(1, 0.05) == 0


def test_large_or_very_frequent_packets_gather_too_briefly_to_fill_a_socket():
    assert nap_s(1, 0.001, values=4096) < 0.0025
    assert nap_s(200, 0.01) < 0.0025
    assert nap_s(200, 0.01, device_s=0.2) < 0.0025


def test_a_read_that_left_packets_waiting_is_followed_at_once():
    assert nap_s(5, 0.005, lag_s=0.05) == 0


def test_the_packet_that_closes_an_independent_window_is_not_kept_waiting():
    assert 0.005 < nap_s(1, 0.001, packets_to_go=7) < 0.007


@pytest.mark.parametrize(
    ("gap_s", "left_s", "is_full"), [(0.001, 0.001, True), (0.001, 0.002, False), (0.1, 0.05, False)]
)
def test_a_window_waits_for_no_packet_that_would_come_after_its_end(gap_s, left_s, is_full):
    pacing = Pacing()
    for read in range(2):
        pacing.note([flat_packets([0])], read * gap_s, read * gap_s, 0)
    assert pacing.expects_none_within(left_s) == is_full
