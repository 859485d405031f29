"""How one link's moments vary: over the floor, between days, and from window to window."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from training.radio_map.link_fit import LinkFit

_LEVEL_DRIFT_DB = 1.0  # of each sender, between the survey and its use
_TAIL = 8  # degrees of freedom of the map's errors
_BANK = 8192
_FAR_FROM_ITS_POINTS = 1.5  # the error of a late sender's map there, in deviations over the whole site
# Other days will differ from the surveyed ones in ways that those few days do not show. So a real window gets
# noise in every direction, of up to this many times the differences that were seen.
_UNSEEN_DAYS = 4.0
# Furniture moves, and one kind of moment may come to look like another spot's. This share of each kind is taken
# from any visit, which teaches the network to weigh the kinds against each other and against the level.
_MISLEADING = 0.25
# Where all walks repeat, this share of the map's windows take their error from a real window anywhere on them.
# Otherwise the network would tell real windows from drawn ones, and place every real one on a route.
_BORROWED_DETAIL = 0.95
_UNSEEN_PASSES = 0.7  # a window of a route gets noise of up to this many times the differences between passes


@dataclass(frozen=True)
class Drawn:
    """Each [example, moment] but `packets` [example]."""

    window: Floats  # what a window shows
    expected: Floats  # what the survey says of its place
    noise: Floats  # the window less a long stay's mean
    packets: Indices


class LinkModel:
    """`columns` are the link's moments that it draws; `shown` and `amplitude` index into those."""

    def __init__(self, fit: LinkFit, shown: Flags, rng: np.random.Generator) -> None:
        self._rng = rng
        heard, moments = fit.heard, csi_moments(fit.layout)
        amplitude = np.arange(len(shown)) < moments.groups["shape"].stop
        self.columns = columns = np.flatnonzero(shown | amplitude)
        self.shown, self.amplitude = np.flatnonzero(shown[columns]), np.flatnonzero(amplitude[columns])
        edges = np.unique(np.searchsorted(columns, [group.stop for group in moments.groups.values()]))
        self._kinds = [slice(*span) for span in pairwise([0, *edges])]  # of `columns`; the level is the first
        scatter = moments.scatter(heard.runs, heard.run_packets)
        self.usual_scatter = float(scatter.sum() / max(np.count_nonzero(heard.run_packets > 1), 1))

        self._map = np.ascontiguousarray(fit.values[:, columns])
        self._visit_mean, self._point_mean = heard.mean[:, columns], fit.point_mean[:, columns]
        self._runs = heard.runs[..., columns] - self._visit_mean[:, None]
        self._run_packets = heard.run_packets
        self._map_errors = self._errors_like(fit.map_error[:, columns], fit.points)
        self._remoteness, self._spread = fit.remoteness, fit.spread[columns]
        self._day_changes = (self._visit_mean - self._point_mean)[fit.revisited]
        if len(self._day_changes):
            self._unseen_changes = (
                rng.standard_normal((_BANK, len(columns)), np.float32) * self._size_of_changes()
            )
        self.routes = fit.on_routes
        if self.routes:
            changes = self.routes.changes[:, columns]
            self._pass_changes = self._errors_like(changes, len(changes))
            self._detail = self.routes.detail[:, columns]

    def _errors_like(self, errors: Floats, points: int) -> Floats:
        """[bank, moment] Student-t draws with the covariance of errors [visit, moment]."""
        covariance = errors.T.astype(np.float64) @ errors / len(errors)
        # Few points show correlations that are only chance, and the network would learn to exploit them.
        shrinkage = max(0.03, len(covariance) / (len(covariance) + 4 * points))
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + 1e-8)
        covariance[0, 0] += _LEVEL_DRIFT_DB**2
        normal = self._rng.standard_normal((_BANK, len(covariance))) @ np.linalg.cholesky(covariance).T
        return (normal * np.sqrt((_TAIL - 1) / self._rng.chisquare(_TAIL, (_BANK, 1)))).astype(np.float32)

    def _size_of_changes(self) -> Floats:
        """[moment]: one deviation for all the moments of a kind. The level changes only as it was seen to."""
        variance = np.mean(self._day_changes**2, axis=0)
        for kind in self._kinds:
            variance[kind] = variance[kind].mean()
        variance[0] = 0
        return np.sqrt(variance)

    def at_places(self, place: Indices) -> Drawn:
        """Synthetic windows: the map, its error, and the noise of some real window."""
        rows = self._rng.integers(len(self._runs), size=len(place))
        noise, packets = self._noise(rows)
        expected = self._map[place]
        error = self._any_of(self._map_errors, len(place))
        if self.routes:
            borrows = np.flatnonzero(self._rng.random(len(place)) < _BORROWED_DETAIL * self.routes.share)
            error[borrows] = self._any_of(self._detail, len(borrows)) + self._pass_change(len(borrows))
            noise[borrows] = 0  # it is part of the detail
        if self._remoteness is not None:
            unknown = self._rng.standard_normal(error.shape, np.float32) * self._spread
            error += _FAR_FROM_ITS_POINTS * self._remoteness[place, None] * unknown
        return Drawn(expected + error + noise, expected, noise, packets)

    def on_visits(self, rows: Indices) -> Drawn:
        """Real windows of these rows of the link's visits, as they might look on another day."""
        noise, packets = self._noise(rows)
        window = self._visit_mean[rows] + noise
        if len(self._day_changes):
            for kind in self._kinds[1:]:
                misled = np.flatnonzero(self._rng.random(len(rows)) < _MISLEADING)
                window[misled, kind] = (
                    self._any_of(self._visit_mean, len(misled))[:, kind] + noise[misled, kind]
                )
            strength = self._rng.random((len(rows), 1), np.float32)
            window += _UNSEEN_DAYS * strength * self._any_of(self._unseen_changes, len(rows))
            seen = 0.7 * self._rng.standard_normal((len(rows), 1), np.float32)
            window += seen * self._any_of(self._day_changes, len(rows))
        return Drawn(window, self._point_mean[rows], noise, packets)

    def on_routes(self, windows: Indices) -> Drawn:
        """These real windows of the repeated routes, as they might look on another pass."""
        assert self.routes
        rows = np.ix_(windows, self.columns)
        window, expected = self.routes.window[rows], self.routes.expected[rows]
        change = self._pass_change(len(windows))
        return Drawn(
            window + change, expected, window - expected, self.routes.packets[windows].astype(np.intp)
        )

    def _pass_change(self, count: int) -> Floats:
        strength = _UNSEEN_PASSES * self._rng.random((count, 1), np.float32)
        return strength * self._any_of(self._pass_changes, count)

    def _noise(self, rows: Indices) -> tuple[Floats, Indices]:
        run = self._rng.integers(self._runs.shape[1], size=len(rows))
        return self._runs[rows, run], self._run_packets[rows, run]

    def _any_of(self, bank: Floats, count: int) -> Floats:
        return bank[self._rng.integers(len(bank), size=count)]
