"""Which zone a target is in. It changes more reluctantly than each position's zone, so that it does not flicker."""

import cmath
import math

from edge.model.zones import ZoneMap

_MARGIN_SHARE_OF_RADIUS, _WIDEST_MARGIN_M = 0.3, 1.0
_CLEAR_EXIT_S = 0.35  # beyond the margin for this long, the target has left
_NEAR_EXIT_S = 10.0  # within the margin, it must stay outside for this long without a break
_LONG_GAP_S = 0.5  # between two fixes; the target may have spent all of it outside
_DIRECTIONS = [cmath.rect(1, eighth * math.pi / 4) for eighth in range(8)]

_SETTLING_RADII, _SETTLING_S = 0.8, 8.0  # a target that stays this close for this long is standing
_DEPARTURE_S = 10.0  # beyond its reach for this long, it is on the move again
_AVERAGING_S = 30.0
_WANDER_FACTOR, _WIDEST_REACH_RADII = 1.5, 2.5


class StandingPlace:
    """Where a target has been standing, and how far its track wanders from there. Positions are x + iy, in metres.

    A sway of a few centimetres changes the fading, and can move a standing target's track by more than its radius.
    """

    def __init__(self, position: complex, radius_m: float, time_s: float, *, settled: bool) -> None:
        self.centre, self._radius_m, self.settled = position, radius_m, settled
        self.wander_m = 0.0  # the longest excursion from which the track came back
        self._farthest_m = 0.0
        self._since_s = self._near_s = time_s

    def holds(self, position: complex) -> bool:
        """Whether the target may still be standing here, although its track is at this position."""
        if not self.settled:
            return abs(position - self.centre) <= _SETTLING_RADII * self._radius_m
        reach_m = min(_WANDER_FACTOR * self.wander_m, _WIDEST_REACH_RADII * self._radius_m)
        return abs(position - self.centre) <= max(reach_m, self._radius_m)

    def updated(self, position: complex, radius_m: float, time_s: float, step_s: float) -> "StandingPlace":
        """This place after one more position, or a new place if the target has moved on."""
        distance_m = abs(position - self.centre)
        self._farthest_m = max(self._farthest_m, distance_m)
        if not self.holds(position):
            if self.settled and time_s - self._near_s <= _DEPARTURE_S:
                return self
            return StandingPlace(position, radius_m, time_s, settled=False)
        self._near_s = time_s
        self.settled |= time_s - self._since_s >= _SETTLING_S
        if distance_m < self._radius_m / 2:
            self.wander_m = self._farthest_m
        if self.settled and step_s:
            share = step_s / (min(time_s - self._since_s, _AVERAGING_S) + step_s)
            self.centre += share * (position - self.centre)
            self._radius_m += share * (radius_m - self._radius_m)
        return self


class ZoneKeeper:
    """Holds a target in its zone until it has clearly left."""

    def __init__(self, zone_map: ZoneMap) -> None:
        self._map = zone_map
        self.zone: str | None = None
        self._place: StandingPlace | None = None
        self._time_s = -math.inf
        self._outside_since_s = self._clear_since_s = math.inf

    def update(self, x_m: float, y_m: float, radius_m: float, time_s: float) -> None:
        position, here = complex(x_m, y_m), self._map.name_at(x_m, y_m)
        step_s, self._time_s = time_s - self._time_s, time_s
        if self._place is None:
            self._place = StandingPlace(position, radius_m, time_s, settled=True)
        else:
            self._place = self._place.updated(position, radius_m, time_s, step_s)
            if here != self.zone and not self._has_left(self._place, position, radius_m, step_s):
                return
        self.zone = here
        self._outside_since_s = self._clear_since_s = math.inf

    def _has_left(self, place: StandingPlace, position: complex, radius_m: float, step_s: float) -> bool:
        margin_m = min(_MARGIN_SHARE_OF_RADIUS * radius_m, _WIDEST_MARGIN_M)
        standing = place.settled and place.holds(position)
        self._outside_since_s = min(self._outside_since_s, self._time_s)
        if not standing and not self._is_near_zone(position, margin_m):
            self._clear_since_s = min(self._clear_since_s, self._time_s)
            return step_s > _LONG_GAP_S or self._time_s - self._clear_since_s >= _CLEAR_EXIT_S
        self._clear_since_s = math.inf
        if self._time_s - self._outside_since_s < _NEAR_EXIT_S:
            return False
        # A standing target leaves only if it is farther outside than its wandering explains.
        return not standing or not self._is_near_zone(place.centre, min(place.wander_m, margin_m))

    def _is_near_zone(self, position: complex, distance_m: float) -> bool:
        probes = [position, *(position + distance_m * direction for direction in _DIRECTIONS)]
        return any(self._map.name_at(probe.real, probe.imag) == self.zone for probe in probes)
