"""Packets with known contents."""

import numpy as np

from firmware_bridge.generic import write_generic
from firmware_bridge.packets import Layout, Packets
from tests.firmware_bridge import writers

HT40 = tuple(writers.HT40)
SMALL = Layout(1, 1, (-2, -1, 1, 2), has_phase=False)


def paths(layout, *arrivals):
    """[rx, tx, subcarrier] of (amplitude, delay in ns, phase step between antennas) paths."""
    hertz = np.array(layout.subcarriers) * layout.spacing_hz
    antennas = np.arange(layout.rx)[:, None, None] + 0.7 * np.arange(layout.tx)[:, None]
    return sum(
        gain * np.exp(1j * (step * antennas - 2e-9 * np.pi * delay_ns * hertz))
        for gain, delay_ns, step in arrivals
    ).astype(np.complex64)


def flat_packets(time_s, sender="a", level_dbm=-50.0, layout=SMALL):
    count = len(time_s)
    return Packets(
        layout,
        np.ones((count, *layout.shape), np.complex64 if layout.has_phase else np.float32),
        np.array(time_s, float),
        np.broadcast_to(sender, count),
        np.broadcast_to(np.float32(level_dbm), count),
    )


def save(path, packets):
    with path.open("wb") as file:
        write_generic(file, packets)
    return path
