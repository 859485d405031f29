"""How one link's moments vary: over the floor, between days, and from window to window."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.preprocess.csi_moments import csi_moments
from training.lessons.radio_map import fit_radio_map
from training.survey.visits import Visits

_LEAST_EXPLAINED = 0.08  # of a moment's variance, at points left out of the map, for it to be worth showing
_LEVEL_DRIFT_DB = 1.0  # of each sender, between the survey and its use
_EXPLAINED_BY_CHANCE = 15.0
_TAIL = 8  # degrees of freedom of the map's errors
_POINTS_PER_MOMENT = 4
_BANK = 8192
# Other days will differ from the surveyed ones in ways that those few days do not show. So a real window gets
# noise in every direction, of up to this many times the differences that were seen.
_UNSEEN_DAYS = 3.5
# Furniture moves, and one kind of moment may come to look like another spot's. This share of each kind is taken
# from any visit, which teaches the network to weigh the kinds against each other and against the level.
_MISLEADING = 0.25


@dataclass(frozen=True)
class Drawn:
    """Each [example, moment] but `packets` [example]."""

    window: Floats  # what a window shows
    expected: Floats  # what the survey says of its place
    noise: Floats  # the window less a long stay's mean
    packets: Indices


class LinkModel:
    """`columns` are the link's moments that it draws; `shown` and `amplitude` index into those."""

    def __init__(self, visits: Visits, link: int, places: Floats, spacing_m: float, rng: np.random.Generator):
        self._rng = rng
        heard, self._groups = visits.of_link[link], csi_moments(visits.links[link].layout).groups
        points, point = np.unique(visits.point[heard.visit], return_inverse=True)
        at_point = np.zeros((len(points), heard.mean.shape[1]), np.float32)
        np.add.at(at_point, point, heard.mean)
        at_point /= np.bincount(point)[:, None]
        radio_map = fit_radio_map(visits.points_xy[points], at_point, places, spacing_m)

        runs = heard.runs - heard.mean[:, None]
        map_error = heard.mean - radio_map.left_out[point]
        jitter = np.mean(runs**2, axis=(0, 1))
        explained = 1 - (np.mean(map_error**2, axis=0) + jitter) / (heard.mean.var(axis=0) + jitter + 1e-12)
        # At a spot that is revisited exactly, even the fine detail that no map can follow says where one is.
        revisited = visits.revisited[heard.visit]
        shown = self._whole_bearings(
            (explained > max(_LEAST_EXPLAINED, _EXPLAINED_BY_CHANCE / len(points))) | revisited.any()
        )
        shown[self._groups["level"]], shown[self._groups["energy"]] = True, False
        amplitude = np.arange(len(shown)) < self._groups["shape"].stop
        self.columns = np.flatnonzero(shown | amplitude)
        self.shown, self.amplitude = (
            np.flatnonzero(shown[self.columns]),
            np.flatnonzero(amplitude[self.columns]),
        )

        edges = np.unique(np.searchsorted(self.columns, [group.stop for group in self._groups.values()]))
        self._kinds = [slice(*span) for span in pairwise([0, *edges])]  # of `columns`; the level is the first
        scatter = csi_moments(visits.links[link].layout).scatter(heard.runs, heard.run_packets)
        self.usual_scatter = float(scatter.sum() / max(np.count_nonzero(heard.run_packets > 1), 1))
        self._map = np.ascontiguousarray(radio_map.values[:, self.columns])
        self._visit_mean, self._point_mean = heard.mean[:, self.columns], at_point[point][:, self.columns]
        self._runs, self._run_packets = runs[..., self.columns], heard.run_packets
        self._map_errors = self._errors_like(map_error[:, self.columns], len(points))
        self._day_changes = (self._visit_mean - self._point_mean)[revisited]
        if revisited.any():
            self._unseen_changes = self._rng.standard_normal((_BANK, len(self.columns)), np.float32)
            self._unseen_changes *= self._size_of_changes()

    def _whole_bearings(self, shown: Flags) -> Flags:
        """A bearing is turned as a complex number, so both of its parts are shown or neither."""
        bearing = self._groups["bearing"]
        shown[bearing] = shown[bearing].reshape(-1, 2).any(axis=1).repeat(2)
        return shown

    def _errors_like(self, errors: Floats, points: int) -> Floats:
        """[bank, moment] Student-t draws with the covariance of errors [visit, moment]."""
        covariance = errors.T.astype(np.float64) @ errors / len(errors)
        # Few points show correlations that are only chance, and the network would learn to exploit them.
        shrinkage = max(0.03, len(covariance) / (len(covariance) + _POINTS_PER_MOMENT * points))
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
        """Made-up windows: the map, its error, and the noise of some real window."""
        rows = self._rng.integers(len(self._runs), size=len(place))
        noise, packets = self._noise(rows)
        expected = self._map[place]
        return Drawn(expected + self._any_of(self._map_errors, len(place)) + noise, expected, noise, packets)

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

    def _noise(self, rows: Indices) -> tuple[Floats, Indices]:
        run = self._rng.integers(self._runs.shape[1], size=len(rows))
        return self._runs[rows, run], self._run_packets[rows, run]

    def _any_of(self, bank: Floats, count: int) -> Floats:
        return bank[self._rng.integers(len(bank), size=count)]
