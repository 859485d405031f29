"""A walk through a simulated floor's doors that ends where it began, so that it can go on for ever."""

from itertools import pairwise

import numpy as np

from edge.arrays import Floats
from training.simulator.card import PACKETS_PER_S
from training.simulator.site import Site

WALK_M_PER_S = 1.0
_FEWEST_STOPS = 12
_STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def round_trip(site: Site, rng: np.random.Generator) -> Floats:
    """Position [round, 2] in metres, `PACKETS_PER_S` rounds a second. Each partition has a door in its middle."""
    rooms = [rng.integers(site.rooms)]
    while len(rooms) < _FEWEST_STOPS or (rooms[-1] != rooms[0]).any():
        beside = [room for room in rooms[-1] + _STEPS if ((room >= 0) & (room < site.rooms)).all()]
        if len(rooms) >= _FEWEST_STOPS:
            rooms.append(min(beside, key=lambda room: np.abs(room - rooms[0]).sum()))
        else:
            onward = [room for room in beside if len(rooms) < 2 or (room != rooms[-2]).any()]
            rooms.append(rng.choice(onward or beside or rooms[-1:]))
    corners = []  # in rooms
    for room, following in pairwise(rooms):
        door, across = (room + following + 1) / 2, (following - room) * 0.15
        corners += [room + rng.uniform(0.3, 0.7, 2), door - across, door + across]
    return walk_along(np.array([*corners, corners[0]]) * site.room_m)[1]


def walk_along(corners_m: Floats, longest_s: float = np.inf) -> tuple[Floats, Floats]:
    """Time [round] and position [round, 2] of a steady walk through corners [corner, 2]."""
    reached_s = np.cumsum([0, *np.linalg.norm(np.diff(corners_m, axis=0), axis=1)]) / WALK_M_PER_S
    time_s = np.arange(0, np.clip(reached_s[-1], 2, longest_s), 1 / PACKETS_PER_S)
    return time_s, np.column_stack([np.interp(time_s, reached_s, axis) for axis in corners_m.T])
