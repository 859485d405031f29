"""The `csi` front end for fixed boards that hear tags, of any power."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Features
from edge.model.file import Tables

# Within about 20 dB of a card's noise, the first arrival is lost, and every moment depends on the tag's power.
# So only the level is used from a board that is that faint, or that would have been for the survey's tag.
FAINT_DBM = -72.0
_FAINTER_THAN_STRONGEST_DB = 22.0


class TagsFrontEnd(CsiFrontEnd):
    name: ClassVar[str] = "tags"

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        super().__init__(links, tables)
        self._faint = FaintBoards(links, tables)

    def values(self, moments: Moments, column: Indices) -> Floats:
        values = super().values(moments, column)
        features = values[:, : self.feature_count]
        np.copyto(features, self.tables["centre"], where=self._faint.hidden(features, moments.count))
        return values

    def _packets_to_judge(self, features: Features) -> Floats:
        """Faint boards are left out unless all are faint. They nearly always fit, and would dilute the score."""
        count = features.moments.count
        clear = count * ~self._faint.links(features.values, count)
        return np.where(clear.any(axis=1, keepdims=True), clear, count)


class FaintBoards:
    """Its methods take features [window, feature] and packets [window, link]."""

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self._link, self._is_detail = tables["link"].astype(np.intp), tables["column"] != 0
        # A link's level is its first feature.
        self._level = np.searchsorted(self._link, np.arange(len(links))).clip(max=len(self._link) - 1)
        self._has_rssi = np.array([link.has_rssi for link in links])

    def links(self, features: Floats, packets: Floats) -> Flags:
        """[window, link]"""
        level_dbm = np.where(self._has_rssi & (packets > 0), features[:, self._level], -np.inf)
        least_dbm = np.maximum(level_dbm.max(axis=1, keepdims=True) - _FAINTER_THAN_STRONGEST_DB, FAINT_DBM)
        return self._has_rssi & (level_dbm < least_dbm)

    def hidden(self, features: Floats, packets: Floats) -> Flags:
        """[window, feature]"""
        return self.links(features, packets)[:, self._link] & self._is_detail
