"""A second look at windows that fit badly, in case the receiver has turned or its card has new antenna phases."""

from collections.abc import Callable, Sequence

import numpy as np

from edge.arrays import Complexes, Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.moments import Moments
from edge.inference.antenna_state import AntennaState
from edge.inference.any_heading import AnyHeading
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Features, Predict, Prediction
from edge.model.grid import Grid

_NOVELTY_WORTH_A_SEARCH = 0.0
_NOVELTY_OF_A_FAIR_FIT = 0.45  # about where calibration puts the threshold of `unfamiliar`
# These are added to the novelty of what a search finds, since a search makes anything fit somewhat better.
_COST_OF_NEW_PHASES, _COST_OF_KNOWN_PHASES, _COST_OF_IGNORING_COVARIANCE = 0.5, 0.25, 0.6
_LEAD_OVER_NEW_PHASES = 1.2
_PHASE_REFINEMENTS = 2

# It takes the first prediction and, for tracked windows, each one's state. It gives the best prediction.
AntennaSearch = Callable[[Features, Prediction, Sequence[AntennaState]], Prediction]


def no_search(features: Features, prediction: Prediction, states: Sequence[AntennaState]) -> Prediction:
    return prediction


class ReceiverSearch:
    """For a receiver that moves. One card hears all the senders, so together they reveal its heading and phases."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict, grid: Grid) -> None:
        self._front_end, self._predict = front_end, predict
        # Models from before 0.4.0 lack the table by which a fit without the covariance is judged.
        can_turn = "gain_without_covariance" in front_end.tables
        self._any_heading = AnyHeading(front_end, predict, grid) if can_turn else None
        # Which moment each value is, and its sign, with the antennas in reverse order.
        self._reversed_column, self._reversed_sign = (
            front_end.column.copy(),
            np.ones(len(front_end.link), np.float32),
        )
        for index, link in enumerate(front_end.links):
            own = np.flatnonzero(front_end.tables["link"] == index)
            column, sign = csi_moments(link.layout).reversed_antennas()
            self._reversed_column[own] = column[front_end.column[own]]
            self._reversed_sign[own] = sign[front_end.column[own]]

    def __call__(
        self, features: Features, prediction: Prediction, states: Sequence[AntennaState]
    ) -> Prediction:
        doubted = _doubted_windows(self._front_end, features, prediction)
        if not states and doubted:
            self._improve(features, prediction, np.array(doubted), [AntennaState() for _ in doubted])
        for window, state in enumerate(states):  # one at a time, since each starts from the one before
            if state.is_turned:  # so a good fit at the survey's heading is probably one at a wrong place
                prediction.novelty[window] = max(prediction.novelty[window], _NOVELTY_OF_A_FAIR_FIT)
            elif window not in doubted:
                state.note_as_surveyed()
                continue
            if not self._fits_with_known_phases(features.moments, prediction, np.array([window]), state):
                self._improve(features, prediction, np.array([window]), [state])
            if state.offsets is not None:
                prediction.novelty[window] = state.note_fit_with_phases(prediction.novelty.item(window))
        return prediction

    def _fits_with_known_phases(
        self, moments: Moments, best: Prediction, window: Indices, state: AntennaState
    ) -> bool:
        if state.offsets is None:
            return False
        values = self._front_end.phases.with_offsets(
            self._values(moments[window], state.is_reversed), state.offsets[None]
        )
        again = self._predict(self._front_end.features_of(values, moments[window]))
        _keep_better(best, window, again, _COST_OF_KNOWN_PHASES)
        return again.novelty[0] + _COST_OF_KNOWN_PHASES <= _NOVELTY_WORTH_A_SEARCH

    def _improve(
        self, features: Features, best: Prediction, windows: Indices, states: list[AntennaState]
    ) -> None:
        """Change these windows of `best` in place, and their states."""
        moments = features.moments[windows]
        at_heading = (
            self._any_heading(features.values[windows], moments, states) if self._any_heading else None
        )
        if at_heading:
            novelty = list(map(AntennaState.note_fit_at_heading, states, at_heading.novelty.tolist()))
            _keep_better(best, windows, at_heading._replace(novelty=np.array(novelty)), 0)
        # While a receiver turns, new phases would explain each window somehow, but at a wrong place.
        is_settled = np.array([state.is_turned for state in states]) & (
            best.novelty[windows] < _NOVELTY_OF_A_FAIR_FIT
        )
        before_phases = best.novelty[windows]
        if rows := np.flatnonzero(~is_settled & (moments.heard.sum(axis=1) > 1)).tolist():
            self._try_new_phases(moments[rows], best, windows[rows], [states[row] for row in rows])
        if at_heading:
            # Where nothing is trusted, the fix keeps its high novelty but takes the likeliest position. New phases
            # use all the covariance, so their position yields only to a fit that is far better.
            reported = best.novelty[windows]
            to_beat = reported - _LEAD_OVER_NEW_PHASES * (reported < before_phases)
            likelier = (reported >= _NOVELTY_OF_A_FAIR_FIT) & (at_heading.novelty <= to_beat)
            best.logits[windows[likelier], :-1] = at_heading.logits[likelier, :-1]

    def _try_new_phases(
        self, moments: Moments, best: Prediction, windows: Indices, states: list[AntennaState]
    ) -> None:
        rows = np.arange(len(windows))
        both_orders = np.concatenate([self._values(moments, each) for each in (False, True)])
        again, offsets = self._solve_phases(both_orders, moments[np.concatenate([rows, rows])])
        is_reversed = again.novelty[len(rows) :] < again.novelty[: len(rows)]
        chosen = rows + len(rows) * is_reversed
        better = _keep_better(
            best, windows, Prediction(*(each[chosen] for each in again)), _COST_OF_NEW_PHASES
        )
        for row in rows[better]:
            states[row].note_phases(offsets[chosen[row]], bool(is_reversed[row]))

    def _solve_phases(self, values: Floats, moments: Moments) -> tuple[Prediction, Complexes]:
        """Locate without the covariance, turn the antennas to match the one expected there, and locate again."""
        front_end, tables = self._front_end, self._front_end.tables
        prediction = self._predict(front_end.features_of(values, moments, has_covariance=False))
        for _ in range(_PHASE_REFINEMENTS):
            offsets = front_end.phases.best_offsets(
                values, tables["centre"] + tables["scale"] * prediction.expected
            )
            prediction = self._predict(
                front_end.features_of(front_end.phases.with_offsets(values, offsets), moments)
            )
        return prediction, offsets

    def _values(self, moments: Moments, is_reversed: bool) -> Floats:
        if is_reversed:
            return self._front_end.values(moments, self._reversed_column) * self._reversed_sign
        return self._front_end.values(moments, self._front_end.column)


class CovarianceFallback:
    """For fixed boards. Each card has phases of its own, which one window cannot reveal, so they are ignored."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict, grid: Grid) -> None:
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
