"""Examples for the `tags` front end: those of `csi`, from tags that send more strongly or weakly than the survey's."""

import numpy as np

from edge.arrays import Flags, Floats
from edge.inference.tags import FAINT_DBM, FaintBoards, TagsFrontEnd
from training.examples.csi import CsiExamples, RawExamples

_POWER_RANGE_DB = 15.0  # either way
_DB_TO_REACH_ALL = 20.0


class TagsExamples(CsiExamples):
    _front_end_type = TagsFrontEnd

    def _draw_raw(self, count: int, off_map_share: float) -> RawExamples:
        """Varies the tag's power. The expected levels change with it, so that other tags are not `unfamiliar`."""
        raw, rng = super()._draw_raw(count, off_map_share), self._rng
        links, level = list(self._models), self._tables["column"] == 0
        weakest_dbm = min(self._visits.of_link[link].mean[:, 0].min() for link in links)
        power_db = rng.uniform(-_POWER_RANGE_DB, _POWER_RANGE_DB, (count, 1)).astype(np.float32)
        heard, level_dbm = raw.packets[:, links] > 0, raw.features[:, level] + power_db
        change_db = np.broadcast_to(power_db, heard.shape)
        if weakest_dbm < FAINT_DBM:
            # A stronger tag reaches boards that the survey's did not. All that is known is that they are faint.
            reached = ~heard & (rng.random(heard.shape) < power_db / _DB_TO_REACH_ALL)
            faint_dbm = np.minimum(
                weakest_dbm + rng.random(heard.shape, np.float32) * power_db, FAINT_DBM - 1
            )
            change_db = np.where(reached, faint_dbm, change_db)
            raw.packets[:, links] += reached
        strongest_dbm = np.where(heard, level_dbm, -np.inf).max(axis=1, keepdims=True)
        raw.packets[:, links] *= ~(
            heard & (power_db < 0) & (level_dbm < np.minimum(weakest_dbm, strongest_dbm))
        )
        raw.features[:, level] += change_db
        raw.expected[:, level] += change_db
        raw.amplitudes[:, self._tables["amplitude_column"] == 0] += change_db
        return raw

    def _tables_for_turning(self, share_of_distance: Floats) -> dict[str, Floats]:
        return {}  # fixed boards do not turn

    def _shown(self, raw: RawExamples) -> Flags:
        return super()._shown(raw) & ~self._hidden(raw)

    def _augment(self, raw: RawExamples) -> None:
        super()._augment(raw)
        hidden = self._hidden(raw)
        for values in (raw.features, raw.expected):
            np.copyto(values, self.front_end.tables["centre"], where=hidden)

    def _hidden(self, raw: RawExamples) -> Flags:
        return FaintBoards(self._visits.links, self._tables).hidden(raw.features, raw.packets)
