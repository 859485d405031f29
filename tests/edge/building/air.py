"""Boards' captures and messages, made from a capture of fixed senders read in reverse."""

from dataclasses import replace

import numpy as np

from edge.building.messages import MOMENT_TYPE, MomentsMessage, layout_name, sent_moments, shard_of
from edge.features.csi_moments import csi_moments
from tests.signals import save
from wavefix import read_capture

TAG = "24:0a:c4:00:00:01"


def in_reverse(capture, folder, tags=(TAG,)):
    """A file for each sender, as if it had been a board, with a clock of its own, that heard each of the tags."""
    packets, files = read_capture(capture), {}
    for index, board in enumerate(np.unique(packets.sender).tolist()):
        own = packets[np.flatnonzero(packets.sender == board).repeat(len(tags))]
        own = replace(own, time_s=own.time_s + 1234.5 * index, sender=np.resize(tags, len(own)))
        files[board] = save(folder / f"board-{index}.npz", own)
    return files


def windows_at(capture):
    """For each sender, the message that a board in its place would send of this capture, less its times."""
    packets, messages = read_capture(capture), {}
    for board in np.unique(packets.sender).tolist():
        own = packets[packets.sender == board][:2]
        means = csi_moments(own.layout)(own.csi, own.rssi_dbm).mean(axis=0)[: sent_moments(own.layout)]
        messages[board] = MomentsMessage(
            boot=1,
            clock_s=0,
            interval_s=0.2,
            age_s=0.1,
            packets=len(own),
            layout=layout_name(own.layout),
            rssi=True,
            carrier_hz=own.carrier_hz,
            means=means.astype(MOMENT_TYPE).tobytes(),
        )
    return messages


def topic(board, tag):
    return f"wavefix/node/{board}/moments/{shard_of(tag)}/{tag}"
