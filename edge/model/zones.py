"""Which zone a position is in."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.manifest import Point, Zone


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
