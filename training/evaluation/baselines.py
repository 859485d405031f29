"""Weighted nearest neighbours: what a few lines of script would achieve on the same windows."""

from collections.abc import Iterable

import numpy as np

from edge.arrays import Floats
from training.evaluation.fingerprints import ABSENT_DB, Fingerprints, concatenate

_NEIGHBOURS = 5
_MOST_WINDOWS_PER_POINT = 12
# Each query is compared with the whole survey, so without a limit the time would grow with its square.
MOST_QUERIES = 8192
_QUERIES_PER_PASS = 64


class EvenSample:
    """Every nth window of all that are added, with n doubling as needed to hold at most `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._stride, self._seen = most, 1, 0
        self.parts: list[Fingerprints] = []

    def add(self, stretches: Iterable[Fingerprints]) -> None:
        for each in stretches:
            self.parts.append(each.every(self._stride, -self._seen % self._stride))
            self._seen += len(each.xy)
            while self._seen > self._most * self._stride:
                self.parts, self._stride = [concatenate(self.parts).every(2)], 2 * self._stride


class NearestNeighbours:
    """On the level of each link, and on the amplitude of each link, antenna and subcarrier.

    For levels alone, the second is replaced by the field's usual method: Sørensen distances of powed levels.
    """

    def __init__(self) -> None:
        self._known: list[Fingerprints] = []
        self.queries = EvenSample(MOST_QUERIES)

    def learn(self, stretches: Iterable[Fingerprints], *, keep_all: bool) -> None:
        """Add the windows of one train recording. keep_all: for a walk or a table's scans, where few are alike."""
        if parts := [each for each in stretches if len(each.xy)]:
            whole = concatenate(parts)
            self._known.append(whole.every(1 if keep_all else -(-len(whole.xy) // _MOST_WINDOWS_PER_POINT)))

    def errors_m(self) -> dict[str, Floats]:
        """[query] for each kind; nothing if there was nothing to learn from."""
        if not self._known or not any(len(each.xy) for each in self.queries.parts):
            return {}
        known, queries = concatenate(self._known), concatenate(self.queries.parts)
        self._known, self.queries.parts = [known], [queries]  # frees the pieces
        answers = {"knn_level": _locate(queries.level, known.level, known.xy)}
        if known.amplitude.size:
            answers["knn_amplitude"] = _locate(queries.amplitude, known.amplitude, known.xy)
        else:
            answers["knn_sorensen"] = _locate_by_sorensen(queries.level, known.level, known.xy)
        return {kind: np.linalg.norm(xy - queries.xy, axis=1) for kind, xy in answers.items()}


def _locate(queries: Floats, known: Floats, known_xy: Floats) -> Floats:
    """[query, 2] from queries [query, feature] and known [window, feature].

    Not scikit-learn's: levels in whole dB often tie, and its choice among ties would move the published baselines.
    """
    squares, count = np.einsum("wf,wf->w", known, known), min(_NEIGHBOURS, len(known))
    answers = []
    for start in range(0, len(queries), _QUERIES_PER_PASS):
        query = queries[start : start + _QUERIES_PER_PASS]
        nearest = np.argpartition(squares - 2 * query @ known.T, count - 1, axis=1)[:, :count]
        weight = 1 / (np.linalg.norm(known[nearest] - query[:, None], axis=2) + 1e-6)
        answers.append(np.einsum("wn,wnd->wd", weight / weight.sum(axis=1, keepdims=True), known_xy[nearest]))
    return np.concatenate(answers)


def _locate_by_sorensen(queries: Floats, known: Floats, known_xy: Floats) -> Floats:
    """As `_locate`, from levels in dBm. Each is taken from just under the weakest, and raised to the power e."""
    zero_dbm = known[known != ABSENT_DB].min() - 1
    queries, known = (
        np.where(levels == ABSENT_DB, 0, (levels - zero_dbm).clip(0) ** np.e) for levels in (queries, known)
    )
    by_link, totals, count = known.T.copy(), known.sum(axis=1), min(_NEIGHBOURS, len(known))
    answers = []
    for query in queries:
        # |a - b| = a + b - 2 min(a, b), and the minimum is zero but for the few links that the query heard.
        heard = np.flatnonzero(query)
        shared = np.minimum(by_link[heard], query[heard, None]).sum(axis=0)
        distance = (1 - 2 * shared / (totals + query.sum())).clip(0)
        nearest = np.argpartition(distance, count - 1)[:count]
        answers.append(np.average(known_xy[nearest], axis=0, weights=1 / (distance[nearest] + 1e-6)))
    return np.array(answers)
