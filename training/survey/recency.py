"""How much more a survey's newer sessions count."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from edge.arrays import Floats

# Steeper weights were worse on real days: most change between days is not drift, and old days teach that best.
_OLDEST_WEIGHT = 0.5


def recency(sessions: Sequence[str]) -> Floats:
    """[visit], 1 for the newest session. Sessions are in the order listed, unless they are all ISO dates."""
    in_order = list(dict.fromkeys(sessions))
    with suppress(ValueError):
        # Rows without a session are the first survey, to which dated ones were added.
        in_order = sorted(
            in_order, key=lambda name: datetime.fromisoformat(name.upper() or "1970-01-02").timestamp()
        )
    age = {name: rank / max(len(in_order) - 1, 1) for rank, name in enumerate(reversed(in_order))}
    return _OLDEST_WEIGHT ** np.array([age[name] for name in sessions])
