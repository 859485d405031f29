import numpy as np

from edge.paper.blind import AlignedChannels
from firmware_bridge.packets import Layout
from tests.signals import HT40, paths


def test_aligned_channels_lose_a_packets_phase_timing_and_gain():
    layout = Layout(3, 2, HT40)
    csi = paths(layout, (1, 0, 0.9), (0.4j, 45, -2.0))
    plain, disturbed = AlignedChannels(layout)(np.array([csi, csi * paths(layout, (7j, 80, 0))]), None)
    # Timing is undone to an eighth of a tap, which leaves up to a fifth of a radian at the band's edges.
    assert np.corrcoef(plain, disturbed)[0, 1] > 0.97
