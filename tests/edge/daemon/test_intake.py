from dataclasses import replace

import numpy as np
import pytest

from edge.daemon.intake import gathering_s
from tests.signals import flat_packets


def after(packets, took_s, values=180):
    return gathering_s([replace(flat_packets(np.zeros(packets)), csi=np.ones((packets, values)))], took_s)


def test_a_fast_card_is_read_many_packets_at_a_time_however_many_the_last_read_gave():
    assert after(1, 0.001) == pytest.approx(after(22, 0.022))
    assert after(1, 0.001) > 0.01


def test_a_slow_device_is_read_packet_by_packet():
    assert after(1, 0.05) == 0


@pytest.mark.parametrize(("per_s", "values"), [(1000, 4096), (20_000, 180)])
def test_packets_never_gather_for_long_enough_to_fill_a_sockets_default_buffer(per_s, values):
    assert after(10, 10 / per_s, values) * per_s * values * 4 < 212_992 / 2
