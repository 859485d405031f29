"""Examples of tags that send more strongly or weakly than the survey's did."""

import numpy as np

from edge.arrays import Flags, Floats
from training.survey.visits import Visits

POWER_RANGE_DB = 15.0  # either way
_DB_TO_REACH_ALL = 30.0


class TagPowers:
    """A power for each example. It moves every board's level, and changes which boards hear the tag at all."""

    def __init__(self, visits: Visits, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self.offset_db = rng.uniform(-POWER_RANGE_DB, POWER_RANGE_DB, (count, 1)).astype(np.float32)
        self._weakest_dbm = min(heard.mean[:, 0].min() for heard in visits.of_link if len(heard.visit))

    def newly_heard(self, heard: Flags) -> Flags:
        """[example, link]: boards that the survey's tag did not reach from there, and this one does."""
        return ~heard & (self._rng.random(heard.shape) < self.offset_db / _DB_TO_REACH_ALL)

    def level_changes(self, level_dbm: Floats, newly_heard: Flags) -> Floats:
        """[example, link], dB. Of a board that the survey did not reach, all that is known is that it is faint."""
        faint_dbm = self._weakest_dbm + self._rng.random(level_dbm.shape, np.float32) * self.offset_db
        return np.where(newly_heard, faint_dbm - level_dbm, self.offset_db)

    def too_faint(self, level_dbm: Floats, heard: Flags) -> Flags:
        """[example, link], but never the strongest."""
        strongest_dbm = np.where(heard, level_dbm, -np.inf).max(axis=1, keepdims=True)
        return (level_dbm < np.minimum(self._weakest_dbm, strongest_dbm)) & (self.offset_db < 0)
