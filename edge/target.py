"""Everything about one target that lasts from one window to the next."""

from edge.fix import Fix
from edge.inference.antenna_state import AntennaState
from edge.model.zones import BuildingZones
from edge.tracking.rhythm import Rhythm
from edge.tracking.target_tracker import TargetTracker


class Target:
    def __init__(self, zones: BuildingZones, rhythm: Rhythm, *, tracked: bool) -> None:
        """rhythm: handed in, since it outlasts a loss and the rest does not."""
        self.rhythm, self.antennas = rhythm, AntennaState()
        self._tracker = TargetTracker(zones) if tracked else None

    def follow(self, fix: Fix, age_s: float) -> Fix:
        """The fix in the light of earlier ones. Its packets came `age_s` before its time, on average."""
        was_lost = self.rhythm.note(fix.time_s)
        return self._tracker.follow(fix, age_s, was_lost) if self._tracker else fix
