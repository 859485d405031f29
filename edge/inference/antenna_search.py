"""A second look at windows that fit badly, in case the card has new antenna phases or has been turned round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes, Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.moments import Moments
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Features, Prediction

_NOVELTY_WORTH_A_SEARCH = 0.0
# These are added to the novelty of what a search finds, since a search makes anything fit somewhat better.
_COST_OF_A_SEARCH, _COST_OF_IGNORING_COVARIANCE = 0.25, 0.6
_PHASE_REFINEMENTS = 2
_SHARE_OF_NEWEST_PHASES = 0.3


@dataclass
class AntennaState:
    """How a tracked receiver's antennas have lately differed from the survey's."""

    turns: Complexes | None = None  # [antenna], of magnitude 1; None while they are as in the survey
    is_reversed: bool = False

    def note(self, turns: Complexes, is_reversed: bool) -> None:
        if self.turns is not None and is_reversed == self.is_reversed:
            turns = np.exp(1j * np.angle(self.turns + _SHARE_OF_NEWEST_PHASES * (turns - self.turns)))
        self.turns, self.is_reversed = turns, is_reversed


Predict = Callable[[Features], Prediction]
# It takes the first prediction and, for tracked windows, each one's state. It gives the best prediction.
AntennaSearch = Callable[[Features, Prediction, Sequence[AntennaState]], Prediction]


def no_search(features: Features, prediction: Prediction, states: Sequence[AntennaState]) -> Prediction:
    return prediction


class PhaseSearch:
    """For a receiver that moves. One card hears all the senders, so together they reveal its phases."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict) -> None:
        self._front_end, self._predict = front_end, predict
        # Which moment each value is, and its sign, with the antennas in reverse order.
        self._reversed_column, self._reversed_sign = (
            front_end.column.copy(),
            np.ones(len(front_end.link), np.float32),
        )
        for index, link in enumerate(front_end.links):
            own = np.flatnonzero(front_end.tables["link"] == index)
            column, sign = csi_moments(link.layout).reversed_antennas()
            self._reversed_column[own], self._reversed_sign[own] = (
                column[front_end.column[own]],
                sign[front_end.column[own]],
            )

    def __call__(
        self, features: Features, prediction: Prediction, states: Sequence[AntennaState]
    ) -> Prediction:
        doubted = _doubted_windows(self._front_end, features, prediction)
        if not states and doubted:
            self._search(features.moments, prediction, np.array(doubted))
        for window, state in enumerate(states):
            if window not in doubted:
                state.turns = None
            elif not self._fits_as_before(features.moments, prediction, np.array([window]), state):
                for turns, is_reversed in self._search(features.moments, prediction, np.array([window])):
                    state.note(turns, is_reversed)
        return prediction

    def _fits_as_before(
        self, moments: Moments, best: Prediction, window: Indices, state: AntennaState
    ) -> bool:
        if state.turns is None:
            return False
        values = self._front_end.phases.turned(
            self._values(moments[window], state.is_reversed), state.turns[None]
        )
        again = self._predict(self._front_end.features_of(values, moments[window]))
        _keep_better(best, window, again, _COST_OF_A_SEARCH)
        return again.novelty[0] + _COST_OF_A_SEARCH <= _NOVELTY_WORTH_A_SEARCH

    def _search(self, moments: Moments, best: Prediction, windows: Indices) -> list[tuple[Complexes, bool]]:
        """Improves `best` in place. Returns the turns of each window that improved, and whether it is reversed."""
        both_orders = np.concatenate([self._values(moments[windows], each) for each in (False, True)])
        again, turns = self._solve_phases(both_orders, moments[np.concatenate([windows, windows])])
        is_reversed = again.novelty[len(windows) :] < again.novelty[: len(windows)]
        rows = np.arange(len(windows)) + len(windows) * is_reversed
        better = _keep_better(best, windows, Prediction(*(each[rows] for each in again)), _COST_OF_A_SEARCH)
        return list(zip(turns[rows[better]], is_reversed[better].tolist(), strict=True))

    def _solve_phases(self, values: Floats, moments: Moments) -> tuple[Prediction, Complexes]:
        """Locate without the covariance, turn the antennas to match the one expected there, and locate again."""
        front_end, tables = self._front_end, self._front_end.tables
        prediction = self._predict(front_end.features_of(values, moments, has_covariance=False))
        for _ in range(_PHASE_REFINEMENTS):
            turns = front_end.phases.best_turns(
                values, tables["centre"] + tables["scale"] * prediction.expected
            )
            prediction = self._predict(front_end.features_of(front_end.phases.turned(values, turns), moments))
        return prediction, turns

    def _values(self, moments: Moments, is_reversed: bool) -> Floats:
        if is_reversed:
            return self._front_end.values(moments, self._reversed_column) * self._reversed_sign
        return self._front_end.values(moments, self._front_end.column)


class CovarianceFallback:
    """For fixed boards. Each card has phases of its own, which one window cannot reveal, so they are ignored."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict) -> None:
        self._front_end, self._predict = front_end, predict

    def __call__(
        self, features: Features, prediction: Prediction, states: Sequence[AntennaState]
    ) -> Prediction:
        if doubted := _doubted_windows(self._front_end, features, prediction):
            values, moments = features.values[doubted], features.moments[doubted]
            again = self._predict(self._front_end.features_of(values, moments, has_covariance=False))
            _keep_better(prediction, np.array(doubted), again, _COST_OF_IGNORING_COVARIANCE)
        return prediction


def _doubted_windows(front_end: CsiFrontEnd, features: Features, prediction: Prediction) -> list[int]:
    """Those with one link are left alone, since any covariance could be explained as a phase offset."""
    if not len(front_end.phases.features):
        return []
    fit_badly = (prediction.novelty > _NOVELTY_WORTH_A_SEARCH).nonzero()[0].tolist()
    return [window for window in fit_badly if np.count_nonzero(features.moments.count[window]) > 1]


def _keep_better(best: Prediction, windows: Indices, again: Prediction, cost: float) -> Flags:
    """Replace these windows of `best` where `again` fits better, even with its cost. Returns which did."""
    better = again.novelty + cost < best.novelty[windows]
    for kept, new in zip(best, again._replace(novelty=again.novelty + cost), strict=True):
        kept[windows[better]] = new[better]
    return better
