"""Gaussian beliefs on an open floor, followed by a tracker. Positions are x + iy, in metres."""

import numpy as np

from edge.fix import Fix
from edge.model.grid import Grid
from edge.model.manifest import Calibration, Zone
from edge.model.zones import BuildingZones
from edge.tracking.evidence import evidence_for
from edge.tracking.target_tracker import TargetTracker

NOISE_M = 0.4  # per axis
RADIUS_M = 2.146 * NOISE_M  # holds 90% of a Gaussian
ZONES = BuildingZones([Zone(name=f"hall {floor}", points=[(0, 0)], floor=floor) for floor in (0, 1)], [0, 1])
_CELLS = np.mgrid[-12:12:0.4, -12:12:0.4].reshape(2, -1).T


class OpenFloor:
    def __init__(self, origin=0j, shared_error=0.0, levels_alone=False):
        self._origin, self._cells = origin, _CELLS @ [1, 1j]
        grid = Grid(_CELLS + np.array([origin.real, origin.imag]), np.zeros(len(_CELLS), int), 0.4)
        calibration = Calibration(
            radius_per_spread=1.71, shared_error=shared_error, most_novelty=1, most_off_map=1
        )
        self._tracker = TargetTracker(ZONES, grid, evidence_for(calibration, levels_alone=levels_alone))

    def see(self, time_s, position, floor=0, quality="good", age_s=0.0, deviations_m=(NOISE_M, NOISE_M)):
        apart = self._cells - position
        odds = np.exp(-((apart.real / deviations_m[0]) ** 2 + (apart.imag / deviations_m[1]) ** 2) / 2)
        place = complex(position + self._origin)
        fix = Fix(float(time_s), place.real, place.imag, floor, RADIUS_M, None, quality, ())
        return self._tracker.follow(fix, odds, age_s)

    def follow(self, truth, step_s=0.2):
        """The errors of noisy fixes, the errors of their track, and its radii."""
        noise = NOISE_M * np.random.default_rng(0).normal(size=(len(truth), 2)) @ [1, 1j]
        fixes = [self.see(step_s * index, place) for index, place in enumerate(truth + noise)]
        track = np.array([complex(fix.x_m, fix.y_m) for fix in fixes]) - self._origin
        return noise, track - truth, np.array([fix.radius_m for fix in fixes])


def circling(speed_m_per_s, step_s=0.2):
    return 9 * np.exp(1j * speed_m_per_s * step_s * np.arange(500) / 9)
