"""The `csi` front end for fixed boards that hear tags, of any power."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Network, Reading, Tables, Tensors

# Within about 20 dB of a card's noise, the first arrival is lost in it, and all but the level depends on the
# tag's power. So a board shows its level alone if it is that faint, or would have been for the survey's tag.
FAINT_DBM = -72.0
_FAINTER_THAN_STRONGEST_DB = 22.0
_COST_OF_IGNORING_BEARINGS = 0.35  # beside that of any search


class TagsFrontEnd(CsiFrontEnd):
    name: ClassVar[str] = "tags"

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        super().__init__(links, tables)
        self._faint = FaintBoards(links, tables)

    def _means(self, moments: Moments, places: Callable[[int], Indices]) -> Floats:
        values = super()._means(moments, places)
        features = values[:, : self._features]
        np.copyto(features, self._feature_centre, where=self._faint.hidden(features, moments.count))
        return values

    def _misfit(self, standard: Floats, answer: Tensors, count: Floats) -> list[float]:
        """Of the boards that show their detail, if any do. The others nearly always fit, and would dilute it."""
        features = standard[:, : self._features] * self._feature_scale + self._feature_centre
        clear = count * ~self._faint.links(features, count)
        return super()._misfit(standard, answer, np.where(clear.any(axis=1, keepdims=True), clear, count))

    def _candidates(self, values: Floats, moments: Moments) -> list[Floats]:
        return [values]  # nobody turns a fixed board round

    def _read_with_new_phases(self, values: Floats, count: Floats, network: Network) -> Reading:
        """Each board's card has phases of its own, which one window cannot reveal; so do without bearings."""
        standard, bearings = self._standard(values), self.phases.features
        answer = network(self._without_bearings(standard, self._presence(count)))
        standard[:, bearings] = answer["expected"][:, bearings]
        misfits = self._misfit(standard, answer, count)
        return Reading(answer["position"], [misfit + _COST_OF_IGNORING_BEARINGS for misfit in misfits])


class FaintBoards:
    """Its methods take features [window, feature] and packets [window, link]."""

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self._link, self._is_detail = tables["link"].astype(np.intp), tables["column"] != 0
        self._level = np.searchsorted(self._link, np.arange(len(links))).clip(
            max=len(self._link) - 1
        )  # its first
        self._has_rssi = np.array([link.has_rssi for link in links])

    def links(self, features: Floats, packets: Floats) -> Flags:
        """[window, link]"""
        level_dbm = np.where(self._has_rssi & (packets > 0), features[:, self._level], -np.inf)
        least_dbm = np.maximum(level_dbm.max(axis=1, keepdims=True) - _FAINTER_THAN_STRONGEST_DB, FAINT_DBM)
        return self._has_rssi & (level_dbm < least_dbm)

    def hidden(self, features: Floats, packets: Floats) -> Flags:
        """[window, feature]"""
        return self.links(features, packets)[:, self._link] & self._is_detail
