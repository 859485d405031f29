"""Finds the routes that a survey's walks passed more than once: first by their paths, then by their signal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Flags, Floats, Indices
from edge.features.moments import Moments
from edge.features.preprocessor import Preprocessor
from training.grid import apart_by_floor
from training.survey.decoded_once import SurveyCaptures
from training.survey.routes import Routes
from training.survey.survey import Recording, Walk
from training.survey.visits import Visits, read_packets, stays

_STEP_M = 0.025  # between windows, about half a wavelength at 5 GHz
_STANDING_M_PER_S = 0.05  # a stop gets as many windows as this speed would
_MOST_WINDOWS, _MOST_VALUES = 40_000, 2**25  # longer walks get longer steps
_SAME_PLACE_STEPS = 2
_NEIGHBOURS = 24
_ANOTHER_PASS_M = 1.0  # along one walk, before it can come back to a place
# Walks that merely cross, or whose lanes meet at their ends, share only short stretches. Those are no routes,
# unless most of the walk is repeated.
_SHORTEST_ROUTE_M, _SHORTEST_IF_MOSTLY_REPEATED_M = 3.0, 0.5
_WINDOW_S, _HOLD_S = 0.25, 1.0  # as in a tracked window, where a slow sender's last packet stands in
# Two passes must differ less at one place than at places this far apart, by this ratio of variances.
_ELSEWHERE_M, _MOST_DIFFERENCE = 0.3, 0.8


class WalkPlaces(NamedTuple):
    """Places along one walk. Each array is [place], unless it says otherwise."""

    time_s: Floats
    xy: Floats  # [place, 2], metres
    along_m: Floats  # from the start of the walk


def find_routes(
    visits: Visits, sources: Sequence[Recording], captures: SurveyCaptures, preprocessor: Preprocessor
) -> Routes | None:
    """None if no route repeats. sources: the recording of each visit."""
    if not (walks := {each: each.place for each in sources if isinstance(each.place, Walk)}):
        return None
    links, width = len(visits.links), max(heard.mean.shape[1] for heard in visits.of_link)
    most = min(_MOST_WINDOWS, _MOST_VALUES // (links * width))
    step_m = max(_STEP_M, sum(_progress_m(path)[-1] for path in walks.values()) / most)
    parts = []
    for number, (recording, places) in enumerate(_repeated_places(walks, step_m).items()):
        time_s, link, moments = read_packets(captures.open(recording), preprocessor, width)
        count = np.zeros((len(places.time_s), links), np.float32)
        sums = np.zeros((*count.shape, width), np.float32)
        for index in np.unique(link).tolist():
            own = link == index
            count[:, index], sums[:, index] = _sum_windows(time_s[own], moments[own], places.time_s)
        visit = sources.index(recording) + _stay_at(recording, time_s, places.time_s)
        columns = (count, sums, places.xy, np.full(len(count), number), places.along_m, visit)
        parts.append([column[count.any(axis=1)] for column in columns])
    if not any(len(part[0]) for part in parts):
        return None
    count, sums, xy, walk, along_m, visit = map(np.concatenate, zip(*parts, strict=True))
    others = _other_passes(apart_by_floor(xy, visits.floor[visit]), walk, along_m, step_m)
    routes = Routes(Moments(count, sums), xy, visits.floor[visit], walk, along_m, visit, others)
    return routes[_signal_repeats(routes, step_m)] or None


def _stay_at(recording: Recording, packet_s: Floats, time_s: Floats) -> Indices:
    """[time]: which of a walk's visits each time falls in, given the times of its packets."""
    stay = np.full(len(packet_s), -1)
    for number, (_, _, packets) in enumerate(stays(recording, packet_s)):
        stay[packets] = number
    on_path = stay >= 0
    return stay[on_path][KDTree(packet_s[on_path, None]).query(time_s[:, None])[1]]


def _length_m(walk: Walk) -> Floats:
    """[waypoint], from the start."""
    return np.concatenate([[0], np.linalg.norm(np.diff(walk.xy, axis=0), axis=1).cumsum()])


def _progress_m(walk: Walk) -> Floats:
    """[waypoint]: the length so far, which grows slowly during stops too."""
    return _length_m(walk) + _STANDING_M_PER_S * (walk.time_s - walk.time_s[0])


def _repeated_places(walks: dict[Recording, Walk], step_m: float) -> dict[Recording, WalkPlaces]:
    """For each walk that has any, the places at which it follows another pass."""
    along_walks = []
    for recording, path in walks.items():
        progress_m = _progress_m(path)
        time_s = np.interp(np.arange(0, progress_m[-1], step_m), progress_m, path.time_s)
        along_m = np.interp(time_s, path.time_s, _length_m(path))
        along_walks.append(WalkPlaces(time_s, recording.truth(time_s)[1], along_m))
    time_s, xy, along_m = map(np.concatenate, zip(*along_walks, strict=True))
    walk = np.arange(len(walks)).repeat([len(each.time_s) for each in along_walks])
    floor = np.array([recording.floor for recording in walks])[walk]
    is_repeated = _other_passes(apart_by_floor(xy, floor), walk, along_m, step_m).max(axis=1) >= 0
    # Numbers each unbroken stretch of places that are all repeated, or all not.
    stretch = np.cumsum((np.diff(is_repeated, prepend=False) != 0) | (np.diff(walk, prepend=0) != 0))
    first, last = np.searchsorted(stretch, stretch), np.searchsorted(stretch, stretch, "right") - 1
    is_mostly_repeated = np.bincount(walk, is_repeated)[walk] > np.bincount(walk)[walk] / 2
    shortest_m = np.where(is_mostly_repeated, _SHORTEST_IF_MOSTLY_REPEATED_M, _SHORTEST_ROUTE_M)
    is_repeated &= along_m[last] - along_m[first] >= shortest_m
    return {
        recording: WalkPlaces(time_s[own], xy[own], along_m[own])
        for index, recording in enumerate(walks)
        if (own := is_repeated & (walk == index)).any()
    }


def _other_passes(places: Floats, walk: Indices, along_m: Floats, step_m: float) -> Indices:
    """[place, few]: for each of places [place, 3], those of other passes that coincide with it, or -1."""
    reach_m = _SAME_PLACE_STEPS * step_m
    distance_m, nearest = KDTree(places).query(places, _NEIGHBOURS, distance_upper_bound=reach_m)
    is_near = np.isfinite(distance_m)
    nearest = np.where(is_near, nearest, -1)
    comes_back = np.abs(along_m[:, None] - along_m[nearest]) > _ANOTHER_PASS_M + reach_m
    return np.where((walk[:, None] != walk[nearest]) | comes_back, nearest, -1)


def _sum_windows(time_s: Floats, moments: Floats, middle_s: Floats) -> tuple[Indices, Floats]:
    """The count [window] and sums [window, moment] of one link's packets [packet]."""
    order = np.argsort(time_s, kind="stable")
    time_s, moments = time_s[order], moments[order]
    end_s = middle_s + _WINDOW_S / 2
    held, first, stop = (np.searchsorted(time_s, end_s - span_s) for span_s in (_HOLD_S, _WINDOW_S, 0))
    first = np.maximum(held, np.minimum(first, stop - 1))
    totals = np.vstack([np.zeros(moments.shape[1]), moments.cumsum(axis=0, dtype=np.float64)])
    return stop - first, totals[stop] - totals[first]


def _signal_repeats(routes: Routes, step_m: float) -> Flags:
    """[window]: whether its walk's signal is like that of the other passes at the very same places.

    Paths alone cannot tell: a person who walks twice between the same waypoints strays by many wavelengths.
    """
    steps = int(np.ceil(_ELSEWHERE_M / step_m))
    here, elsewhere = np.zeros((2, len(routes)))
    for link in range(routes.moments.count.shape[1]):
        own, (others, count) = routes.moments[:, link], routes.on_other_passes(link)
        is_known = own.heard & (count > 0)
        if not is_known.any():
            continue
        means = own.means
        scale = means[is_known].std(axis=0) + 1e-6
        further = np.roll(np.arange(len(routes)), steps)
        is_known &= (count[further] > 0) & (routes.walk[further] == routes.walk)
        here += is_known * np.square((means - others) / scale).sum(axis=1)
        elsewhere += is_known * np.square((means - others[further]) / scale).sum(axis=1)
    repeats = np.bincount(routes.walk, here) < _MOST_DIFFERENCE * np.bincount(routes.walk, elsewhere)
    return repeats[routes.walk]
