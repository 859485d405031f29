"""An estimate to a fix that stands alone: its radius and quality, by the model's calibration."""

import math

import numpy as np

from edge.fix import Fix, Quality
from edge.inference.belief import Estimate
from edge.model.file import Model

_SURE_OF_FLOOR = 0.75
# The belief covers only the surveyed cells. The radius adds this many, times any unusual chance of being elsewhere.
_OFF_MAP_CELLS = 20
# Every scan misses a few senders, and a model of levels alone is trained for that. So its fix is degraded only
# where this share of the senders that it should have had are missing.
_MISSING_SHARE_OF_LEVELS = 0.25


class QualityCheck:
    def __init__(self, model: Model, *, with_zones: bool) -> None:
        """with_zones: false where a tracker will decide the zone."""
        self._model, self._with_zones = model, with_zones
        self._senders = np.array([link.sender for link in model.manifest.links], object)

    def __call__(self, estimate: Estimate, count: list[float], time_s: float) -> Fix:
        """count: [link], the packets in the window."""
        calibration, (x_m, y_m), floor = self._model.manifest.calibration, estimate[:2], estimate.floor
        radius_m = estimate.spread_m * calibration.radius_per_spread
        if not self._model.manifest.has_levels_alone:
            excess = max(_chance(estimate.off_map) - calibration.usual_off_map_chance, 0)
            radius_m += _OFF_MAP_CELLS * self._model.manifest.cell_m * excess
        missing = () if all(count) else self._missing(estimate.cell, count)
        is_familiar = (
            estimate.novelty <= calibration.most_novelty
            and estimate.off_map <= calibration.most_off_map
            and estimate.floor_chance >= _SURE_OF_FLOOR
        )
        if not is_familiar:
            return Fix(time_s, x_m, y_m, floor, radius_m, None, "unfamiliar", missing)
        zone = self._model.zones.on(floor).name_at(x_m, y_m) if self._with_zones else None
        quality: Quality = "degraded" if missing and self._lacks_too_many(len(missing), count) else "good"
        return Fix(time_s, x_m, y_m, floor, radius_m, zone, quality, missing)

    def _lacks_too_many(self, missing: int, count: list[float]) -> bool:
        if not self._model.manifest.has_levels_alone:
            return True
        return missing >= _MISSING_SHARE_OF_LEVELS * (missing + len(count) - count.count(0))

    def _missing(self, cell: int, count: list[float]) -> tuple[str, ...]:
        """The senders that the survey heard at this cell, and this window did not hear in any layout."""
        expected, heard = (
            dict.fromkeys(self._senders[self._model.covered[cell]]),
            set(self._senders[np.array(count) > 0]),
        )
        return tuple(sender for sender in expected if sender not in heard)


def _chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
