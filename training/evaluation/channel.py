"""Whether the channel head gives a better channel than it was given."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from edge.arrays import Floats
from edge.channels import ChannelEstimator
from edge.features.moments import Moments
from edge.features.preprocessor import Preprocessor
from edge.features.windows import IndependentWindower
from edge.model.file import Model
from firmware_bridge.packets import Batch

WINDOW_PACKETS = 2
_FEWEST_WINDOWS = 4  # or the capture's mean would be no cleaner than a window


class ChannelScore(BaseModel):
    unit: str
    windows: int
    input_error: float
    head_error: float


class ChannelScorer:
    """Scores short windows before and after the head, against the mean channel of their capture's first stretch."""

    def __init__(self, model: Model) -> None:
        self._estimator = ChannelEstimator(model)
        self._preprocessor = Preprocessor(model.manifest.links, self._estimator.front_end.moments_for)
        self._before: list[Floats] = []
        self._after: list[Floats] = []

    def add(self, still: Iterable[Batch]) -> None:
        windows = next(IndependentWindower(self._preprocessor, WINDOW_PACKETS).windows_of(still), None)
        if windows is None:
            return
        estimator, moments = self._estimator, windows.moments
        whole = Moments(moments.count.sum(axis=0, keepdims=True), moments.sums.sum(axis=0, keepdims=True))
        moments = moments[estimator.front_end.answerable(moments)]
        if len(moments.count) >= _FEWEST_WINDOWS:
            channels = estimator.channels(moments)
            self._before.append(estimator.head.error(channels.given, whole))
            self._after.append(estimator.head.error(channels.cleaned, whole))

    def score(self) -> ChannelScore | None:
        if not self._before:
            return None
        return ChannelScore(
            unit=self._estimator.head.unit,
            windows=sum(map(len, self._before)),
            input_error=np.sqrt(np.concatenate(self._before).mean()),
            head_error=np.sqrt(np.concatenate(self._after).mean()),
        )
