"""Locating windows without assuming the survey's heading."""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats
from edge.features.moments import Moments
from edge.inference.antenna_state import AntennaState
from edge.inference.bearings import BearingFit, Bearings
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Predict, Prediction
from edge.model.grid import Grid

_COST_OF_NO_BEARINGS, _COST_PER_SURPRISE = 0.3, 0.15  # added to the novelty
_SURPRISE_OF_NEW_PHASES = 2.5  # for each sender; beyond it, their signals come from no direction at all


class AnyHeading:
    """It locates without the antenna covariance, and then by bearings where they allow."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict, grid: Grid) -> None:
        self._front_end, self._predict, tables = front_end, predict, front_end.tables
        self._bearings = Bearings(front_end.links, tables, grid) if "antennas" in tables else None

    def __call__(self, values: Floats, moments: Moments, states: Sequence[AntennaState]) -> Prediction:
        result = self._predict(self._front_end.features_of(values, moments, has_covariance=False))
        result.novelty[:] += _COST_OF_NO_BEARINGS
        if not (fits := self._bearing_fits(moments, result.logits, states)):
            return result
        # The network judges each place, with the signal turned back to the survey's heading.
        rows, phases = list(fits), self._front_end.phases
        turned_back = np.array([phases.with_link_offsets(values[row], fits[row].offsets) for row in rows])
        judged = self._predict(self._front_end.features_of(turned_back, moments[rows]))
        logits = np.array([fit.logits for fit in fits.values()])
        logits[:, -1] = judged.logits[:, -1] + _log_total(logits) - _log_total(judged.logits)
        result.logits[rows] = logits
        result.novelty[rows] = judged.novelty + [_COST_PER_SURPRISE * fit.surprise for fit in fits.values()]
        return result

    def _bearing_fits(
        self, moments: Moments, logits: Floats, states: Sequence[AntennaState]
    ) -> dict[int, BearingFit]:
        """By window, of those whose bearings can be read. Their states take the new heading."""
        if not self._bearings:
            return {}
        fits = {}
        for row, state in enumerate(states):
            fit = self._bearings.fit(moments[row], logits[row], state.next_headings())
            if fit and fit.surprise < _SURPRISE_OF_NEW_PHASES * fit.senders:
                fits[row] = fit
                state.note_headings(fit.headings)
        return fits


def _log_total(logits: Floats) -> Floats:
    """[window]: the log of the odds of all the cells together."""
    return np.log(np.exp(logits[:, :-1], dtype=np.float64).sum(axis=1))
