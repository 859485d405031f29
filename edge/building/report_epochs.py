"""Joining the reports of ESPresense nodes into epochs.

The nodes share no clock, and each reports a tag every few seconds at a moment of its own. So nothing is gained by
waiting for the others: a report closes an epoch, in which every other node's latest report stands in.
"""

import math
from collections import defaultdict, deque

from edge.building.epochs import PATIENCE_S, Epoch
from edge.building.espresense import REPORT_INTERVAL_S, SMOOTHING_LAG_S
from edge.building.validation import BoardWindow

ROUND_S = 1.1 * REPORT_INTERVAL_S  # every node in range reports within this
HOLD_S = 2 * ROUND_S  # so that one lost report leaves no gap
LOST_AFTER_S = 20.0
# How far the nodes' smoothed levels drift in a round. Nine times in ten, those of a
# beacon that stood still in an office drifted by less than the first figure.
_STILL_DRIFT_DB, _WALKING_DRIFT_DB = 0.2, 1.7
_WALK_M_PER_S = 1.5
_MOST_REMEMBERED = 64  # of one node's reports


class ReportEpochs:
    """One tag's. It is used like `TagEpochs`."""

    def __init__(self, nodes: int, interval_s: float) -> None:
        """nodes: how many the model has. interval_s: the least time between epochs."""
        self._nodes, self._interval_s = nodes, interval_s
        self._latest: dict[int, BoardWindow] = {}  # by link
        # By link: the reports from the last one that is two rounds old.
        self._recent: dict[int, deque[BoardWindow]] = defaultdict(lambda: deque(maxlen=_MOST_REMEMBERED))
        self.heard_s = self._closed_s = self._round_ends_s = -math.inf
        self.deadline_s = math.inf  # when the open epoch closes

    def add(self, window: BoardWindow) -> str | None:
        now_s = window.arrived_s
        if now_s - self.heard_s > HOLD_S or not self._latest:
            # A tag that has just appeared is not placed from the first node's report alone.
            self._latest, self._round_ends_s = {}, now_s + ROUND_S
        self._latest[window.link], self.heard_s = window, now_s
        (recent := self._recent[window.link]).append(window)
        while len(recent) > 1 and now_s - recent[1].arrived_s >= 1.8 * REPORT_INTERVAL_S:
            recent.popleft()
        if len(self._latest) >= self._nodes:
            self._round_ends_s = -math.inf
        due_s = max(now_s + PATIENCE_S, self._closed_s + self._interval_s, self._round_ends_s)
        self.deadline_s = min(self.deadline_s, due_s)
        return None

    def close(self, now_s: float) -> list[Epoch]:
        if now_s < self.deadline_s:
            return []
        self._closed_s, self.deadline_s = now_s, math.inf
        self._latest = {
            link: window for link, window in self._latest.items() if self.heard_s - window.arrived_s <= HOLD_S
        }
        windows = list(self._latest.values())
        age_s = now_s - sum(window.arrived_s for window in windows) / len(windows)
        return [Epoch(windows, now_s, age_s, self.heard_s, self._trail_m())]

    def _trail_m(self) -> float:
        """How far the nodes' smoothing may have left their reports behind the tag. It is 0 for a still one.

        A moving tag's levels change the same way in two rounds running, where noise changes them back and forth.
        """
        products = []
        for link in self._latest:
            if len(recent := self._recent[link]) > 2:
                first, middle, last = (float(recent[index].means[0]) for index in (0, len(recent) // 2, -1))
                products.append((middle - first) * (last - middle))
        drift_db = math.sqrt(max(sum(products), 0) / max(len(products), 1))
        walking = (drift_db - _STILL_DRIFT_DB) / (_WALKING_DRIFT_DB - _STILL_DRIFT_DB)
        return _WALK_M_PER_S * SMOOTHING_LAG_S * min(max(walking, 0.0), 1.0)
