"""The order of a survey's sessions, and how much more the newer ones count."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from edge.arrays import Floats, Indices
from edge.wording import some
from firmware_bridge.errors import WavefixError

# Old sessions keep much of their weight, since most change between real days is random and not drift.
_OLDEST_WEIGHT = 0.5
_LOCAL_DATES = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")


def session_ranks(sessions: Sequence[str]) -> Indices:
    """[visit], from 0 for the oldest. Sessions are in the order listed, unless they are all dates."""
    in_order = _sorted_if_local_dates(list(dict.fromkeys(sessions)))
    with suppress(ValueError):
        # Rows without a session are the first survey, to which dated ones were added.
        in_order = sorted(
            in_order, key=lambda name: datetime.fromisoformat(name.upper() or "1970-01-02").timestamp()
        )
    rank = {name: rank for rank, name in enumerate(in_order)}
    return np.array([rank[name] for name in sessions])


def _sorted_if_local_dates(listed: list[str]) -> list[str]:
    """Sorted, if they are dates in a local spelling. Where day and month are in doubt, the listed order decides."""
    undated, dated = [name for name in listed if not name], [name for name in listed if name]
    orders = []
    for spelling in _LOCAL_DATES:
        with suppress(ValueError):
            days = {name: datetime.strptime(re.sub(r"[-./, ]+", " ", name), spelling) for name in dated}
            orders.append(sorted(dated, key=days.__getitem__))
    if not orders or dated in orders:
        return listed
    if any(order != orders[0] for order in orders):
        raise WavefixError(
            f"the sessions {some(dated, 3)} could have the day or the month first. Write them as YYYY-MM-DD."
        )
    return undated + orders[0]


def oldest_first(sessions: Sequence[str]) -> Indices:
    """The order in which recordings were made: by session, and within one as they are listed."""
    return np.argsort(session_ranks(sessions), kind="stable")


def recency(sessions: Sequence[str]) -> Floats:
    """[visit], 1 for the newest session."""
    ranks = session_ranks(sessions)
    return _OLDEST_WEIGHT ** ((ranks.max() - ranks) / max(ranks.max(), 1))
