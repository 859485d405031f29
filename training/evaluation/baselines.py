"""Weighted nearest neighbours: what a few lines of script would achieve on the same windows."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge.arrays import Floats
from edge.model.manifest import Manifest
from edge.preprocess.csi_moments import csi_moments
from edge.preprocess.preprocessor import Preprocessor
from edge.preprocess.windows import IndependentWindower, TrackedWindower
from training.survey.survey import Recording, Walk

_NEIGHBOURS = 5
_MOST_WINDOWS_PER_POINT = 12
_ABSENT_DB = -100.0


class NearestNeighbours:
    """On the level of each link, and on the amplitude of each link, antenna and subcarrier."""

    KINDS = ("level", "amplitude")

    def __init__(self, manifest: Manifest, train: Iterable[Recording]) -> None:
        self._manifest = manifest
        self._preprocessor = Preprocessor(manifest.links, csi_moments)
        parts = []
        for recording in train:
            if own := list(self._fingerprints(recording)):
                columns = [np.concatenate(part) for part in zip(*own, strict=True)]
                step = (
                    1 if isinstance(recording.place, Walk) else -(-len(columns[0]) // _MOST_WINDOWS_PER_POINT)
                )
                parts.append([column[::step].copy() for column in columns])
        joined: list[Floats] = [np.concatenate(part) for part in zip(*parts, strict=True)] or [np.empty(0)]
        self._xy, self._known = joined[0], joined[1:]
        self._squares = [np.einsum("wf,wf->w", known, known) for known in self._known]

    def __bool__(self) -> bool:
        return len(self._xy) > 0

    def errors_m(self, recording: Recording) -> Iterator[Floats]:
        """[window, kind], a stretch of the recording at a time."""
        for true_xy, *queries in self._fingerprints(recording):
            answers = [self._locate(kind, query) for kind, query in enumerate(queries)]
            yield np.linalg.norm(np.array(answers) - true_xy, axis=2).T

    def _locate(self, kind: int, query: Floats) -> Floats:
        known = self._known[kind]
        nearest = np.argsort(self._squares[kind] - 2 * query @ known.T, axis=1)[:, :_NEIGHBOURS]
        weight = 1 / (np.linalg.norm(known[nearest] - query[:, None], axis=2) + 1e-6)
        return np.einsum("wn,wnd->wd", weight / weight.sum(axis=1, keepdims=True), self._xy[nearest])

    def _fingerprints(self, recording: Recording) -> Iterator[tuple[Floats, Floats, Floats]]:
        """True positions [window, 2], levels [window, link] and amplitudes [window, n]."""
        place = recording.place
        windower = (
            TrackedWindower(self._preprocessor, np.array(self._manifest.hold_s))
            if isinstance(place, Walk)
            else IndependentWindower(self._preprocessor)
        )
        for windows in windower.cut(recording.open(self._manifest.waveform)):
            kept, true_xy = recording.truth(windows.end_s)
            moments = windows.moments[kept]
            means = moments.means
            level = np.where(moments.heard, means[..., 0], _ABSENT_DB)
            amplitudes = [
                level[:, index, None] + means[:, index, csi_moments(link.layout).groups["amplitude"]]
                for index, link in enumerate(self._manifest.links)
            ]
            yield true_xy, level, np.hstack(amplitudes)
