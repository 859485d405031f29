"""Everything about one target that lasts from one window to the next."""

from edge.arrays import Floats
from edge.fix import Fix
from edge.inference.antenna_state import AntennaState
from edge.model.file import Model
from edge.tracking.evidence import evidence_for
from edge.tracking.rhythm import Rhythm
from edge.tracking.target_tracker import TargetTracker


class Target:
    def __init__(self, model: Model, rhythm: Rhythm, *, tracked: bool) -> None:
        """rhythm: handed in, since it outlasts a loss and the rest does not."""
        self.rhythm, self.antennas = rhythm, AntennaState()
        evidence = evidence_for(model.manifest.calibration, levels_alone=model.manifest.has_levels_alone)
        self._tracker = TargetTracker(model.zones, model.grid, evidence) if tracked else None

    def follow(self, fix: Fix, cell_odds: Floats, age_s: float) -> Fix:
        """The fix in the light of earlier ones.

        cell_odds: [cell], its belief. age_s: how long before its time its packets came, on average.
        """
        was_lost = self.rhythm.note(fix.time_s)
        return self._tracker.follow(fix, cell_odds, age_s, was_lost) if self._tracker else fix
