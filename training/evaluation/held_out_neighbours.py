"""Nearest neighbours in cross-validation: given what a fold's network learnt from, and asked what it was asked."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats
from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.features.moments import Moments
from edge.model.manifest import Errors
from firmware_bridge.packets import LEVEL_ONLY
from training.calibration import FoldResult
from training.evaluation.baselines import NearestNeighbours
from training.evaluation.fingerprints import ABSENT_DB, Fingerprints
from training.folds import Fold
from training.scores import summarise
from training.survey.visits import RUN_PACKETS, Visits

_LONGEST_RUNS = np.flatnonzero(RUN_PACKETS.max() == RUN_PACKETS)
_MOST_KNOWN_VALUES = 2**24  # beyond this, every nth visit stands for the survey


def neighbours_errors(visits: Visits, results: Sequence[tuple[Fold, FoldResult]]) -> Errors:
    """The errors over all these folds, of whichever kind of nearest neighbours does best."""
    errors_m = defaultdict(list)
    for fold, result in results:
        neighbours = NearestNeighbours()
        neighbours.learn(_known(fold.visits_to_learn(visits)), keep_all=True)
        neighbours.queries.add([_fingerprints(visits.links, result.windows, result.true_xy)])
        for kind, own in neighbours.errors_m().items():
            errors_m[kind].append(own)
    return summarise(min(map(np.concatenate, errors_m.values()), key=np.mean))


def _known(visits: Visits) -> list[Fingerprints]:
    """The windows of the repeated routes, and the longest runs of all other visits. A scan has only one."""
    runs = _LONGEST_RUNS[:1] if all(link.layout == LEVEL_ONLY for link in visits.links) else _LONGEST_RUNS
    some, known = np.arange(len(visits)), []
    if routes := visits.routes:
        known.append(_fingerprints(visits.links, routes.moments, routes.xy))
        some = np.setdiff1d(some, routes.visit)
    width = max(heard.mean.shape[1] for heard in visits.of_link)
    some = some[:: 1 + len(some) * len(runs) * len(visits.links) * width // _MOST_KNOWN_VALUES]
    visit = some.repeat(len(runs))
    windows = visits.windows(visit, np.tile(runs, len(some)))
    return [*known, _fingerprints(visits.links, windows, visits.xy[visit])]


def _fingerprints(links: Sequence[Link], windows: Moments, xy: Floats) -> Fingerprints:
    """Visits keep no amplitudes, so each response's cosine terms stand in. They give nearly the same distances."""
    means = windows.means
    level = np.where(windows.heard, means[..., 0], ABSENT_DB)
    responses = [level[:, :0]]
    for index, link in enumerate(links):
        if link.layout != LEVEL_ONLY:
            moments = csi_moments(link.layout)
            terms = means[:, index, moments.groups["shape"]].copy()
            terms[:, :: len(moments.shape_basis)] += level[
                :, index, None
            ]  # each chain's first term is its mean
            responses.append(terms)
    return Fingerprints(xy, level, np.hstack(responses))
