"""Which zone a position is in, and which zone a target is in, which changes more reluctantly."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.manifest import Zone

_MARGIN_SHARE_OF_RADIUS, _WIDEST_MARGIN_M = 0.3, 1.0
_CLEAR_EXIT_S = 0.35  # beyond the margin for this long, the target has left
_NEAR_EXIT_S = 10.0  # within the margin, it must stay outside for this long without a break
_PROBES = np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(8) * np.pi / 4])


class ZoneMap:
    """Where outlines overlap, the smallest wins: a desk within its room."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        outlines = [(zone.name, polygon) for zone in zones for polygon in zone.polygons]
        outlines.sort(key=lambda outline: _area(np.array(outline[1][0])))
        labelled = [(zone.name, point) for zone in zones for point in zone.points]
        self._names = [name for name, _ in outlines or labelled] + [None]
        self._points = np.array([point for _, point in labelled])
        edges = [
            (*start, *end, index)
            for index, (_, rings) in enumerate(outlines)
            for ring in rings
            for start, end in zip(ring, [*ring[1:], ring[0]], strict=True)
            if start[1] != end[1]
        ]
        self._x, self._y, end_x, self._end_y, outline = np.array(edges).reshape(-1, 5).T
        self._slope = (end_x - self._x) / (self._end_y - self._y)
        self._outline_of_edge = (outline[:, None] == np.arange(len(outlines))).astype(np.float32)

    def names_at(self, xy: Floats) -> list[str | None]:
        """xy: [position, 2], metres."""
        return [self._names[index] for index in self._indices(xy).tolist()]

    def _indices(self, xy: Floats) -> Indices:
        x, y = xy[:, :1], xy[:, 1:]
        if len(self._slope):
            # A ray to the right crosses an outline an odd number of times from inside.
            crossed = ((self._y > y) != (self._end_y > y)) & (x < self._x + (y - self._y) * self._slope)
            inside = (crossed @ self._outline_of_edge) % 2 == 1
            return np.where(inside.any(axis=1), inside.argmax(axis=1), -1)
        if len(self._points):
            return np.argmin(np.square(x - self._points[:, 0]) + np.square(y - self._points[:, 1]), axis=1)
        return np.full(len(xy), -1)


class BuildingZones:
    def __init__(self, zones: Sequence[Zone], floors: Sequence[int]) -> None:
        self._maps = {
            floor: ZoneMap([zone for zone in zones if zone.floor in (floor, None)]) for floor in floors
        }

    def on(self, floor: int) -> ZoneMap:
        return self._maps.get(floor) or ZoneMap([])

    def names_at(self, xy: Floats, floor: Indices) -> list[str | None]:
        """xy: [position, 2], metres; floor: [position]."""
        names = np.full(len(xy), None)
        for number, zone_map in self._maps.items():
            if (there := floor == number).any():
                names[there] = zone_map.names_at(xy[there])
        return names.tolist()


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

    def update(self, xy: Floats, radius_m: float, time_s: float) -> None:
        """xy: [2], metres."""
        here = self._map.names_at(xy[None])[0]
        if self._placed and here != self.zone and not self._has_left(xy, radius_m, time_s):
            return
        self.zone, self._placed = here, True
        self._outside_since_s = self._clear_since_s = None

    def _has_left(self, xy: Floats, radius_m: float, time_s: float) -> bool:
        margin_m = min(_MARGIN_SHARE_OF_RADIUS * radius_m, _WIDEST_MARGIN_M)
        if self._outside_since_s is None:
            self._outside_since_s = time_s
        if self.zone in self._map.names_at(xy + margin_m * _PROBES):
            self._clear_since_s = None
            return time_s - self._outside_since_s >= _NEAR_EXIT_S
        if self._clear_since_s is None:
            self._clear_since_s = time_s
        return time_s - self._clear_since_s >= _CLEAR_EXIT_S
