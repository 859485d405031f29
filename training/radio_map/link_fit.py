"""One link's radio map, and which of its moments are worth showing to the network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from firmware_bridge.packets import Layout
from training.radio_map.coverage import remoteness
from training.radio_map.gaussian_process import fit_radio_map
from training.survey.visits import Visits

# The share of a moment's variance that the map explains at left-out points, times their number, is about twice
# the log odds that the pattern is real. A moment that passes by chance costs more than a weak one gives.
_EVIDENCE = 15.0
_LEAST_EXPLAINED = 0.03
_POINTS_FOR_A_FULL_MAP = 40
_MOSTLY_REVISITED = 0.25  # of the visits; a few points surveyed again do not change what a map can use


class LinkOnRoutes(NamedTuple):
    """One link along the routes that were passed more than once."""

    window: Floats  # [window, moment]
    packets: Floats  # [window], zero where it was not heard
    expected: Floats  # [window, moment], the mean of all passes there
    changes: Floats  # [some windows, moment], each less the mean of the other passes
    detail: Floats  # [some windows, moment], each less what the map predicts without its point
    share: float  # of the survey that lies on the routes


class LinkFit:
    """`values` are [place, moment]; `point_mean` and `map_error` [visit that heard the link, moment]."""

    def __init__(
        self, visits: Visits, link: int, places: Floats, place_floor: Indices, spacing_m: float
    ) -> None:
        self.layout, self.heard = visits.links[link].layout, visits.of_link[link]
        heard = self.heard
        points, point = np.unique(visits.point[heard.visit], return_inverse=True)
        at_point = np.zeros((len(points), heard.mean.shape[1]), np.float32)
        weight = visits.weight[heard.visit].astype(np.float32)
        np.add.at(at_point, point, weight[:, None] * heard.mean)
        at_point /= np.bincount(point, weight)[:, None]
        # On a floor where the link was never heard, its weakest point stands in.
        self.values = np.tile(at_point[at_point[:, 0].argmin()], (len(places), 1))
        left_out, xy, floor = np.empty_like(at_point), visits.points_xy[points], visits.points_floor[points]
        for number in np.unique(floor):
            own, there = floor == number, place_floor == number
            radio_map = fit_radio_map(xy[own], at_point[own], places[there], spacing_m)
            self.values[there], left_out[own] = radio_map.values, radio_map.left_out
        self.points = len(points)
        # A late sender's map has few points, so it cannot borrow evidence from the other links' maps.
        self.is_sparse = visits.came_late(link) and self.points < _POINTS_FOR_A_FULL_MAP
        self.point_mean, self.map_error = at_point[point], heard.mean - left_out[point]
        since = visits.since_arrival(link)
        self.revisited = since.revisited[since.of_link[0].visit]
        # [place] and [moment]. A sender that came late has few points, and far from them its map is a guess.
        self.remoteness: Floats | None = None
        self.spread = heard.mean.std(axis=0)
        if visits.came_late(link):
            self.remoteness = remoteness(since, places, place_floor, spacing_m).astype(np.float32)
            usual_level, self.spread = _over_site(visits, self.layout)
            self.values[:, 0] += self.remoteness * (usual_level - self.values[:, 0])
        jitter = np.mean((heard.runs - heard.mean[:, None]) ** 2, axis=(0, 1))
        unexplained = np.mean(self.map_error**2, axis=0) + jitter
        self.on_routes = _on_routes(visits, link, left_out[point])
        self.explained = 1 - unexplained / (heard.mean.var(axis=0) + jitter + 1e-12)


def _on_routes(visits: Visits, link: int, left_out: Floats) -> LinkOnRoutes | None:
    """None unless it was heard on several passes. left_out: [visit that heard it, moment], as the map has it."""
    if not visits.routes:
        return None
    own, (others, count) = visits.routes.moments[:, link], visits.routes.on_other_passes(link)
    if not (is_repeated := own.heard & (count > 0)).any():
        return None
    window = own.means
    expected = window + (others - window) * (count / (count + 1))[:, None]
    which, rows = visits.rows(link, visits.routes.visit)
    detail = (window[which] - left_out[rows])[own.heard[which]]
    return LinkOnRoutes(
        window, own.count, expected, (window - others)[is_repeated], detail, visits.share_on_routes
    )


def _over_site(visits: Visits, layout: Layout) -> tuple[float, Floats]:
    """Of the links of this layout: their mean level, and the greatest deviation [moment] that any shows."""
    alike = [heard for link, heard in zip(visits.links, visits.of_link, strict=True) if link.layout == layout]
    level = float(np.concatenate([heard.mean[:, 0] for heard in alike]).mean())
    return level, np.max([heard.mean.std(axis=0) for heard in alike if len(heard.visit)], axis=0)


def choose_moments(fits: Sequence[LinkFit]) -> list[Flags]:
    """[moment] for each link. Links of one layout pool their evidence, which brings out weak patterns."""
    alike: dict[Layout, list[LinkFit]] = defaultdict(list)
    for fit in fits:
        alike[fit.layout] += [] if fit.is_sparse else [fit]
    chosen = []
    for fit in fits:
        # At a spot that is revisited exactly, even detail that is too fine for the map identifies the place.
        shown = _beyond_chance([fit]) | _beyond_chance([fit] if fit.is_sparse else alike[fit.layout])
        shown |= fit.revisited.mean() > _MOSTLY_REVISITED or fit.on_routes is not None
        groups = csi_moments(fit.layout).groups
        # An antenna covariance is rotated as a complex number, so both of its parts are shown or neither.
        shown[groups["covariance"]] = shown[groups["covariance"]].reshape(-1, 2).any(axis=1).repeat(2)
        shown[groups["level"]], shown[groups["energy"]] = True, False
        chosen.append(shown)
    return chosen


def _beyond_chance(fits: Sequence[LinkFit]) -> Flags:
    evidence = np.sum([fit.points * fit.explained for fit in fits], axis=0)
    return evidence > max(_EVIDENCE, _LEAST_EXPLAINED * sum(fit.points for fit in fits))
