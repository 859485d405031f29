"""One target from fix to fix: its floor, its track and its zone."""

import math
from operator import mul

from edge.arrays import Floats
from edge.fix import Fix
from edge.model.grid import Grid
from edge.model.zones import BuildingZones
from edge.tracking.evidence import Evidence
from edge.tracking.imm_filter import ImmFilter
from edge.tracking.sighting import Sighting
from edge.tracking.zone_keeper import ZoneKeeper

_UNFAMILIAR_WEIGHT = 0.25  # of an unfamiliar fix in the track, beside a trusted one
_WHOLE_WINDOW_S = 0.15  # windows that come closer together share their packets, and count for less
_FRESH_START_AFTER_S = 15.0
_FLOOR_CHANGE_S, _STAIRS_S = 0.5, 5.0
_STALE_AFTER_S = 1.5  # without a trusted fix that bears the track out; then a contradiction replaces it
_CONTRADICTION_RADII = 2.0
_RADIUS_PER_DEVIATION = 1.3  # of the track's own uncertainty along each axis, added in quadrature
_TRAIL_S, _TRAVELLED_RADII = 3.0, 0.1  # a track this far ahead of its recent average is on the move
_OLD_READINGS_S = (
    1.0  # older ones stand in several windows, or are too few, so their error does not average out
)
# A long window may have been spread over metres of a walk, which no track can tell from standing still.
_FRESH_S, _WALK_M_PER_S = 0.25, 1.5


class TargetTracker:
    def __init__(self, zones: BuildingZones, grid: Grid, evidence: Evidence) -> None:
        self._zones, self._grid, self._evidence = zones, grid, evidence
        self._last_s = self._sure_s = self._borne_out_s = -math.inf
        self._filter: ImmFilter | None = None
        self._trail = 0j  # the track's average over the last few seconds
        self._floor: int | None = None
        self._first_elsewhere: Fix | None = None  # the first of a run of fixes on another floor
        self._floor_was_sure = False

    def follow(self, fix: Fix, cell_odds: Floats, age_s: float, was_lost: bool = False) -> Fix:
        """The tracked fix. cell_odds: [cell], its belief. age_s: how long before its time its packets came."""
        gap_s, self._last_s = fix.time_s - self._last_s, fix.time_s
        # Time steps back when boards begin another replay.
        if self._floor is None or was_lost or gap_s < 0 or self._has_changed_floor(fix, gap_s):
            self._floor, self._first_elsewhere, self._floor_was_sure = fix.floor, None, False
            self._filter, self._zone_keeper = None, ZoneKeeper(self._zones.on(fix.floor))
        doubted = fix.quality == "unfamiliar" or fix.floor != self._floor
        position, radius_m = self._track(fix, cell_odds, age_s, gap_s, doubted)
        if doubted:
            radius_m = max(radius_m, fix.radius_m)
        else:
            self._floor_was_sure, self._sure_s = True, fix.time_s
            self._zone_keeper.update(position.real, position.imag, fix.radius_m, fix.time_s)
            if (apart_m := abs(position - complex(fix.x_m, fix.y_m))) > _CONTRADICTION_RADII * fix.radius_m:
                radius_m = fix.radius_m + apart_m  # either may be right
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

    def _track(
        self, fix: Fix, cell_odds: Floats, age_s: float, gap_s: float, doubted: bool
    ) -> tuple[complex, float]:
        """The track's position and radius after this fix, which starts a new track if the old one is stale."""
        heard = complex(fix.x_m, fix.y_m)
        if self._filter and gap_s <= _FRESH_START_AFTER_S:
            weight = min(gap_s / _WHOLE_WINDOW_S, 1) * (_UNFAMILIAR_WEIGHT if doubted else 1)
            sighting = Sighting(fix, cell_odds, self._grid, self._evidence, weight)
            self._filter.update(sighting, fix.time_s - age_s)
            position, variance = self._filter.position_after(age_s)
            if doubted or not self._is_stale(fix, abs(position - heard)):
                # Movement averages part of a single fix's error out, and the track adds an uncertainty of its own.
                averaged_out = 1.0 - sum(map(mul, self._filter.chances, self._evidence.radius_shares))
                if max(age_s, gap_s / 2) > _OLD_READINGS_S:
                    averaged_out = 0.0
                kept_m = fix.radius_m * (1 - averaged_out * self._travelled(position, fix.radius_m, gap_s))
                return position, math.hypot(kept_m, _RADIUS_PER_DEVIATION * math.sqrt(variance))
        self._filter = ImmFilter(heard, fix.radius_m, fix.time_s - age_s)
        self._borne_out_s, self._trail = fix.time_s, heard
        return heard, fix.radius_m

    def _is_stale(self, trusted: Fix, apart_m: float) -> bool:
        if apart_m <= _CONTRADICTION_RADII * trusted.radius_m:
            self._borne_out_s = trusted.time_s
        since_s = min(self._sure_s, self._borne_out_s)
        return apart_m > trusted.radius_m and trusted.time_s - since_s > _STALE_AFTER_S

    def _travelled(self, position: complex, radius_m: float, gap_s: float) -> float:
        """From 0 to 1: how clearly the track is getting anywhere. Noisy fixes alone can pass for movement."""
        self._trail += (position - self._trail) * gap_s / (_TRAIL_S + gap_s)
        return min(abs(position - self._trail) / (_TRAVELLED_RADII * radius_m), 1.0)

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
        return gap_s > _STAIRS_S or fix.time_s - self._first_elsewhere.time_s >= _FLOOR_CHANGE_S
