"""A second look at windows that fit badly, in case the receiver has turned or its card has new antenna phases."""

from collections.abc import Callable, Sequence

import numpy as np

from edge.arrays import Complexes, Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.moments import Moments
from edge.inference.antenna_state import AntennaState
from edge.inference.bearings import Bearings
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import Features, Prediction
from edge.model.grid import Grid

_NOVELTY_WORTH_A_SEARCH = 0.0
_NOVELTY_OF_A_FAIR_FIT = 0.45  # about where calibration puts the threshold of `unfamiliar`
# These are added to the novelty of what a search finds, since a search makes anything fit somewhat better.
_COST_OF_NEW_PHASES, _COST_OF_IGNORING_COVARIANCE = 0.25, 0.6
_COST_OF_NO_BEARINGS, _COST_PER_SURPRISE = 0.3, 0.15
_SURPRISE_OF_NEW_PHASES = 2.5  # for each sender; beyond it, their signals come from no direction at all
_PHASE_REFINEMENTS = 2

Predict = Callable[[Features], Prediction]
# It takes the first prediction and, for tracked windows, each one's state. It gives the best prediction.
AntennaSearch = Callable[[Features, Prediction, Sequence[AntennaState]], Prediction]


def no_search(features: Features, prediction: Prediction, states: Sequence[AntennaState]) -> Prediction:
    return prediction


class ReceiverSearch:
    """For a receiver that moves. One card hears all the senders, so together they reveal its heading and phases."""

    def __init__(self, front_end: CsiFrontEnd, predict: Predict, grid: Grid) -> None:
        self._front_end, self._predict = front_end, predict
        self._bearings = (
            Bearings(front_end.links, front_end.tables, grid) if "antennas" in front_end.tables else None
        )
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
            if state.turns is not None:
                prediction.novelty[window] = state.judged_with_phases(prediction.novelty.item(window))
        return prediction

    def _fits_with_known_phases(
        self, moments: Moments, best: Prediction, window: Indices, state: AntennaState
    ) -> bool:
        if state.turns is None:
            return False
        turned = self._front_end.phases.turned(
            self._values(moments[window], state.is_reversed), state.turns[None]
        )
        again = self._predict(self._front_end.features_of(turned, moments[window]))
        _keep_better(best, window, again, _COST_OF_NEW_PHASES)
        return again.novelty[0] + _COST_OF_NEW_PHASES <= _NOVELTY_WORTH_A_SEARCH

    def _improve(
        self, features: Features, best: Prediction, windows: Indices, states: list[AntennaState]
    ) -> None:
        """Change these windows of `best` in place, and their states."""
        values, moments = features.values[windows], features.moments[windows]
        turned = None
        if (
            "gain_without_covariance" in self._front_end.tables
        ):  # models from before 0.4.0 cannot judge such a fit
            turned = self._at_any_heading(values, moments, states)
            judged = [state.judged(each) for state, each in zip(states, turned.novelty.tolist(), strict=True)]
            _keep_better(best, windows, turned._replace(novelty=np.array(judged)), 0)
        # While a receiver turns, new phases would explain each window somehow, but at a wrong place.
        rows = [
            row
            for row, state in enumerate(states)
            if not state.is_turned or best.novelty[windows[row]] >= _NOVELTY_OF_A_FAIR_FIT
        ]
        if rows:
            self._try_new_phases(moments[rows], best, windows[rows], [states[row] for row in rows])
        if turned:  # a fix that is not trusted should still have the likeliest position
            likelier = best.novelty[windows] >= np.maximum(turned.novelty, _NOVELTY_OF_A_FAIR_FIT)
            best.logits[windows[likelier], :-1] = turned.logits[likelier, :-1]

    def _at_any_heading(self, values: Floats, moments: Moments, states: list[AntennaState]) -> Prediction:
        """Locate without the covariance, and then by bearings where they allow.

        The network judges such a place, with the signal turned back to the survey's heading.
        """
        front_end = self._front_end
        result = self._predict(front_end.features_of(values, moments, has_covariance=False))
        result.novelty[:] += _COST_OF_NO_BEARINGS
        fits = {}
        for row, state in enumerate(states):
            fit = self._bearings and self._bearings.fit(
                moments[row], result.logits[row], state.next_headings()
            )
            if fit and fit.surprise < _SURPRISE_OF_NEW_PHASES * fit.senders:
                fits[row] = fit
                state.note_headings(fit.headings)
        if not (rows := list(fits)):
            return result
        turned_back = np.array(
            [front_end.phases.turned_by_link(values[row], fits[row].turns) for row in rows]
        )
        judged = self._predict(front_end.features_of(turned_back, moments[rows]))
        result.logits[rows] = [fit.logits for fit in fits.values()]
        result.logits[rows, -1] = (
            judged.logits[:, -1] + _log_total(result.logits[rows]) - _log_total(judged.logits)
        )
        result.novelty[rows] = judged.novelty + [_COST_PER_SURPRISE * fit.surprise for fit in fits.values()]
        return result

    def _try_new_phases(
        self, moments: Moments, best: Prediction, windows: Indices, states: list[AntennaState]
    ) -> None:
        rows = np.arange(len(windows))
        both_orders = np.concatenate([self._values(moments, each) for each in (False, True)])
        again, turns = self._solve_phases(both_orders, moments[np.concatenate([rows, rows])])
        is_reversed = again.novelty[len(rows) :] < again.novelty[: len(rows)]
        chosen = rows + len(rows) * is_reversed
        better = _keep_better(
            best, windows, Prediction(*(each[chosen] for each in again)), _COST_OF_NEW_PHASES
        )
        for row in rows[better]:
            states[row].note_phases(turns[chosen[row]], bool(is_reversed[row]))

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


def _log_total(logits: Floats) -> Floats:
    """[window]: the log of the odds of all the cells together."""
    return np.log(np.exp(logits[:, :-1], dtype=np.float64).sum(axis=1))
