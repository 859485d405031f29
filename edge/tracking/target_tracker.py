"""One target from fix to fix: its floor, its track and its zone."""

import math

from edge.fix import Fix
from edge.model.zones import BuildingZones
from edge.tracking.imm_filter import FRESH_START_AFTER_S, ImmFilter
from edge.tracking.zone_keeper import ZoneKeeper

_JITTER_PER_RADIUS = 0.35  # the deviation per axis that differs from one fix to the next
# A moving target crosses many fades a second, so its track averages out errors that a still one keeps.
_WALKING_GAIN = 0.35
_UNFAMILIAR_DOUBT = 2.0  # the track gives an unfamiliar fix this many times the usual deviation
_FLOOR_CHANGE_S = 0.5
_STALE_AFTER_S = 1.5  # without a sure fix; then one that contradicts the track replaces it
# A long window may have been spread over metres of a walk, which no track can tell from standing still.
_FRESH_S, _WALK_M_PER_S = 0.25, 1.5


class TargetTracker:
    def __init__(self, zones: BuildingZones) -> None:
        self._zones = zones
        self._last_s = self._sure_s = -math.inf
        self._floor: int | None = None
        self._first_elsewhere: Fix | None = None  # the first of a run of fixes on another floor
        self._floor_was_sure = False

    def follow(self, fix: Fix, age_s: float, was_lost: bool = False) -> Fix:
        """The tracked fix. age_s: how long before the fix's time its packets came."""
        gap_s, self._last_s = fix.time_s - self._last_s, fix.time_s
        # Time steps back when boards begin another replay.
        if self._floor is None or was_lost or gap_s < 0 or self._has_changed_floor(fix, gap_s):
            self._floor, self._first_elsewhere, self._floor_was_sure = fix.floor, None, False
            self._filter, self._zone_keeper = ImmFilter(), ZoneKeeper(self._zones.on(fix.floor))
        doubted = fix.quality == "unfamiliar" or fix.floor != self._floor
        deviation_m = _JITTER_PER_RADIUS * fix.radius_m * (_UNFAMILIAR_DOUBT if doubted else 1)
        heard, radius_m = complex(fix.x_m, fix.y_m), fix.radius_m
        position = self._filter.update(heard, deviation_m, fix.time_s, age_s)
        if not doubted:
            if abs(position - heard) > radius_m and fix.time_s - self._sure_s > _STALE_AFTER_S:
                self._filter = ImmFilter()
                position = self._filter.update(heard, deviation_m, fix.time_s, age_s)
            self._floor_was_sure, self._sure_s = True, fix.time_s
            self._zone_keeper.update(position.real, position.imag, radius_m, fix.time_s)
            if (apart_m := abs(position - heard)) > radius_m:
                radius_m += apart_m  # either may be right
            else:
                radius_m *= 1 - _WALKING_GAIN * self._filter.walking
        return Fix(
            fix.time_s,
            position.real,
            position.imag,
            self._floor,
            math.hypot(radius_m, _WALK_M_PER_S * max(age_s - _FRESH_S, 0)),
            self._zone_keeper.zone,
            "unfamiliar" if doubted else fix.quality,
            fix.missing,
            was_lost,
        )

    def _has_changed_floor(self, fix: Fix, gap_s: float) -> bool:
        """One stray fix must not move a target upstairs, unless it was silent long enough to go there."""
        if fix.floor == self._floor:
            self._first_elsewhere = None
            return False
        if not self._floor_was_sure:
            return True
        if fix.quality == "unfamiliar":
            return False
        if self._first_elsewhere is None or self._first_elsewhere.floor != fix.floor:
            self._first_elsewhere = fix
        return gap_s > FRESH_START_AFTER_S or fix.time_s - self._first_elsewhere.time_s >= _FLOOR_CHANGE_S
