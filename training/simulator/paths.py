"""Walks on a simulated floor, as positions [round, 2] in metres, at `PACKETS_PER_S` rounds a second."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from edge.arrays import Floats
from training.simulator.card import PACKETS_PER_S
from training.simulator.site import SimulatedSite

WALK_M_PER_S = 1.0
_PAST_DOOR_ROOMS = 0.15  # how far a walk goes straight on either side of a door
_TURNING_S = 1.5  # to round a corner


def stops_in_rooms(site: SimulatedSite, rng: np.random.Generator) -> Floats:
    """Random stops [stop, 2]: two in the first room, then one in each, along a row and back along the next."""
    columns, rows = site.rooms
    rooms = [(column, row) for row in range(rows) for column in range(columns)[:: -1 if row % 2 else 1]]
    return (np.array([rooms[0], *rooms]) + rng.uniform(0.25, 0.75, (len(rooms) + 1, 2))) * site.room_m


def round_trip(site: SimulatedSite, rng: np.random.Generator) -> Floats:
    """An endless walk: through all the rooms by their doors and back again, starting anywhere on the way."""
    stops = np.vstack([stops_in_rooms(site, rng), stops_in_rooms(site, rng)[::-1]]) / site.room_m
    corners = []
    for stop, following in pairwise([*stops, stops[0]]):
        step = np.floor(following) - np.floor(stop)
        door = np.floor(stop) + (1 + step) / 2  # in the middle of the partition
        corners += (
            [stop, door - _PAST_DOOR_ROOMS * step, door + _PAST_DOOR_ROOMS * step] if step.any() else [stop]
        )
    xy = walk_along(np.array([*corners, stops[0]]) * site.room_m)
    return np.roll(xy, rng.integers(len(xy)), axis=0)


def walk_along(corners_m: Floats, longest_s: float = np.inf) -> Floats:
    """A steady walk in straight lines through corners [corner, 2]."""
    reached_s = np.cumsum([0, *np.linalg.norm(np.diff(corners_m, axis=0), axis=1)]) / WALK_M_PER_S
    time_s = np.arange(0, np.clip(reached_s[-1], 2, longest_s), 1 / PACKETS_PER_S)
    return np.column_stack([np.interp(time_s, reached_s, axis) for axis in corners_m.T])


def lanes(grid: Floats) -> Floats:
    """A walk through every point of grid [column, row, 2]: along one column and back along the next."""
    ends = grid[:, [0, -1]]
    ends[1::2] = ends[1::2, ::-1]
    return walk_along(ends.reshape(-1, 2))


def heading_along(xy: Floats) -> Floats:
    """[round], in radians: the direction of travel along xy [round, 2], turning smoothly at corners."""
    heading = np.unwrap(np.angle(np.gradient(xy, axis=0) @ [1, 1j]))
    return uniform_filter1d(heading, round(_TURNING_S * PACKETS_PER_S), mode="nearest")
