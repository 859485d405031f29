"""Telling a sender that was not there yet from one that was there and was not heard."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Flags, Indices
from training.grid import apart_by_floor
from training.screening.likeness import spacing_m
from training.survey.recency import oldest_first, session_ranks
from training.survey.survey import Recording
from training.survey.visits import Visits

_SAME_GROUND_SPACINGS = 0.8  # the middle of a grid's square is within it, and the grid's next row is not
_FEWEST_POINTS_RETRACED = 3
_FEWEST_EARLIER_VISITS = 10  # in the same session; a faint sender may miss fewer by chance


def not_there_yet(visits: Visits, sources: Sequence[Recording]) -> Flags | None:
    """[visit, link], or None if every sender was there throughout. sources: the recording of each visit.

    A sender came late if the table says that it was moved, or if it is first heard on ground that had been
    surveyed without it. One that is first heard on new ground was simply out of range before.
    """
    sessions = [each.session for each in sources]
    turn, session = np.argsort(oldest_first(sessions)), session_ranks(sessions)
    senders = np.array([link.sender for link in visits.links])
    absent = np.zeros((len(visits), len(senders)), bool)
    if len(visits.points_xy) < 2:
        return None
    reach_m = _SAME_GROUND_SPACINGS * spacing_m(visits)
    for sender in np.unique(senders).tolist():
        links = np.flatnonzero(senders == sender)
        heard = np.unique(np.concatenate([visits.of_link[link].visit for link in links]))
        before = np.array([sender.lower() in each.outdated for each in sources])
        first = heard[turn[heard].argmin()]
        earlier = turn < turn[first]
        is_telling = earlier.sum() >= _FEWEST_EARLIER_VISITS or (session < session[first]).any()
        if is_telling and _retraces(visits, heard, earlier & ~before, reach_m):
            before |= earlier
        absent[:, links] = before[:, None]
    return absent if absent.any() else None


def _retraces(visits: Visits, heard: Indices, earlier: Flags, reach_m: float) -> bool:
    """Whether the visits that heard a sender lie at several of the points of earlier ones, which did not."""
    if not earlier.any():
        return False
    places = apart_by_floor(visits.xy, visits.floor)
    distance_m, nearest = KDTree(places[earlier]).query(places[heard])
    return len(np.unique(visits.point[earlier][nearest[distance_m <= reach_m]])) >= _FEWEST_POINTS_RETRACED
