"""Which zone a position is in, and which zone a target is in, which changes more reluctantly."""

import math
from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.manifest import Point, Zone

_MARGIN_SHARE_OF_RADIUS, _WIDEST_MARGIN_M = 0.3, 1.0
_CLEAR_EXIT_S = 0.35  # beyond the margin for this long, the target has left
_NEAR_EXIT_S = 10.0  # within the margin, it must stay outside for this long without a break
_PROBES = [(math.cos(eighth * math.pi / 4), math.sin(eighth * math.pi / 4)) for eighth in range(8)]


class _Outline:
    def __init__(self, name: str | None, rings: list[list[Point]]) -> None:
        self.name, self.area = name, _area(np.array(rings[0]))
        xs, ys = zip(*(corner for ring in rings for corner in ring), strict=True)
        self._left, self._right, self._bottom, self._top = min(xs), max(xs), min(ys), max(ys)
        self._edges = [
            (x, y, end_y, (end_x - x) / (end_y - y))
            for ring in rings
            for (x, y), (end_x, end_y) in zip(ring, [*ring[1:], ring[0]], strict=True)
            if y != end_y
        ]

    def holds(self, x_m: float, y_m: float) -> bool:
        if not (self._left <= x_m <= self._right and self._bottom <= y_m <= self._top):
            return False
        # A ray to the right crosses an outline an odd number of times from inside.
        crossed = [
            (y > y_m) != (end_y > y_m) and x_m < x + (y_m - y) * slope for x, y, end_y, slope in self._edges
        ]
        return sum(crossed) % 2 == 1


class ZoneMap:
    """Where outlines overlap, the smallest wins: a desk within its room."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        outlines = [_Outline(zone.name, polygon) for zone in zones for polygon in zone.polygons]
        self._outlines = sorted(outlines, key=lambda outline: outline.area)
        self._point_names = [zone.name for zone in zones for _ in zone.points]
        self._points = np.array([complex(*point) for zone in zones for point in zone.points])

    def name_at(self, x_m: float, y_m: float) -> str | None:
        if self._point_names and not self._outlines:
            return self._point_names[np.abs(self._points - complex(x_m, y_m)).argmin()]
        return next((outline.name for outline in self._outlines if outline.holds(x_m, y_m)), None)

    def names_at(self, xy: Floats) -> list[str | None]:
        """xy: [position, 2], metres."""
        return [self.name_at(x_m, y_m) for x_m, y_m in xy.tolist()]


class BuildingZones:
    def __init__(self, zones: Sequence[Zone], floors: Sequence[int]) -> None:
        self._maps = {
            floor: ZoneMap([zone for zone in zones if zone.floor in (floor, None)]) for floor in floors
        }

    def on(self, floor: int) -> ZoneMap:
        return self._maps.get(floor) or ZoneMap([])

    def names_at(self, xy: Floats, floor: Indices) -> list[str | None]:
        """xy: [position, 2], metres; floor: [position]."""
        return [
            self.on(each).name_at(*place) for place, each in zip(xy.tolist(), floor.tolist(), strict=True)
        ]


def _area(corners: Floats) -> float:
    x, y = (corners - corners[0]).T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


class ZoneKeeper:
    """Holds a target in its zone until it has clearly left, so that a desk by a wall does not flicker."""

    def __init__(self, zone_map: ZoneMap) -> None:
        self._map = zone_map
        self.zone: str | None = None
        self._placed = False
        self._outside_since_s: float | None = None
        self._clear_since_s: float | None = None

    def update(self, x_m: float, y_m: float, radius_m: float, time_s: float) -> None:
        here = self._map.name_at(x_m, y_m)
        if self._placed and here != self.zone and not self._has_left(x_m, y_m, radius_m, time_s):
            return
        self.zone, self._placed = here, True
        self._outside_since_s = self._clear_since_s = None

    def _has_left(self, x_m: float, y_m: float, radius_m: float, time_s: float) -> bool:
        margin_m = min(_MARGIN_SHARE_OF_RADIUS * radius_m, _WIDEST_MARGIN_M)
        if self._outside_since_s is None:
            self._outside_since_s = time_s
        if self.zone in (self._map.name_at(x_m + margin_m * dx, y_m + margin_m * dy) for dx, dy in _PROBES):
            self._clear_since_s = None
            return time_s - self._outside_since_s >= _NEAR_EXIT_S
        if self._clear_since_s is None:
            self._clear_since_s = time_s
        return time_s - self._clear_since_s >= _CLEAR_EXIT_S
