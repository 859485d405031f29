"""The order of a survey's sessions, and how much more the newer ones count."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from edge.arrays import Floats, Indices

# Steeper weights were worse on real days: most change between days is not drift, and old days teach that best.
_OLDEST_WEIGHT = 0.5


def session_ranks(sessions: Sequence[str]) -> Indices:
    """[visit], from 0 for the oldest. Sessions are in the order listed, unless they are all ISO dates."""
    in_order = list(dict.fromkeys(sessions))
    with suppress(ValueError):
        # Rows without a session are the first survey, to which dated ones were added.
        in_order = sorted(
            in_order, key=lambda name: datetime.fromisoformat(name.upper() or "1970-01-02").timestamp()
        )
    rank = {name: rank for rank, name in enumerate(in_order)}
    return np.array([rank[name] for name in sessions])


def oldest_first(sessions: Sequence[str]) -> Indices:
    """The order in which recordings were made: by session, and within one as they are listed."""
    return np.argsort(session_ranks(sessions), kind="stable")


def recency(sessions: Sequence[str]) -> Floats:
    """[visit], 1 for the newest session."""
    ranks = session_ranks(sessions)
    return _OLDEST_WEIGHT ** ((ranks.max() - ranks) / max(ranks.max(), 1))
