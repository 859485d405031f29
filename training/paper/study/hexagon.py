"""The paper's simulated scenario: a hexagonal track between two access points."""

from typing import get_args

import numpy as np

from edge.arrays import Floats
from training.paper.hotspot import HotspotSender
from training.paper.study.scenario import ChannelPairs, Scenario, Split, shorten

NAME = "nyusim"
_TRACK_M, _POINTS, _APART_M = 36.0, 18, 100.0
_SUBCARRIERS, _BANDWIDTH_HZ = 128, 400e6  # taps of 2.5 ns, NYUSIM's own resolution
_SCATTER_M = 0.05  # how far from its point a measurement may be: five wavelengths, so each fades anew


def along_track(distance_m: Floats) -> Floats:
    """[place, 2] on a regular hexagon around the origin."""
    side_m = _TRACK_M / 6
    corners = side_m * np.exp(1j * np.pi / 3 * np.arange(7))
    places = np.interp(distance_m, side_m * np.arange(7), corners)
    return np.column_stack([places.real, places.imag])


def simulate(taps: int, train_measurements: int, seed: int) -> Scenario:
    """A seed gives the same site and measurements whatever `taps` is."""
    rng = np.random.default_rng(seed)
    access_points = [HotspotSender(np.array([x, 0]), np.zeros(2), rng) for x in (-_APART_M / 2, _APART_M / 2)]
    bins = np.arange(_SUBCARRIERS) - _SUBCARRIERS // 2
    splits = {}
    for split in get_args(Split):
        count = train_measurements // (1 if split == "train" else 8)
        point = np.arange(count) % _POINTS + 0.5 * (split == "unseen")
        xy = along_track(point * _TRACK_M / _POINTS)
        offset = _SCATTER_M * np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
        spots = np.array_split(xy + np.column_stack([offset.real, offset.imag]), -(-count // 256))
        channels = []
        for access_point in access_points:
            heard = [access_point.response(some, bins * _BANDWIDTH_HZ / _SUBCARRIERS) for some in spots]
            channels.append(shorten(np.concatenate(heard)[:, None], bins, taps, _SUBCARRIERS))
        splits[split] = ChannelPairs(np.concatenate(channels, axis=1), xy, np.zeros(count, np.intp))
    description = (
        f"Simulated: {_POINTS} points on a {_TRACK_M:.0f} m hexagon. Unseen points lie halfway between."
    )
    return Scenario(NAME, taps, description, splits)
