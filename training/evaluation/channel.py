"""Whether the channel head gives a better channel than it was given."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from edge.arrays import Floats
from edge.features.moments import Moments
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
    """Short windows, before and after the head, against the mean channel of their capture's first stretch."""

    def __init__(self, model: Model) -> None:
        self._front_end, self._preprocessor = model.front_end(), model.preprocessor(for_channels=True)
        self._network = model.network
        self._before: list[Floats] = []
        self._after: list[Floats] = []

    def add(self, still: Iterable[Batch]) -> None:
        windows = next(IndependentWindower(self._preprocessor, WINDOW_PACKETS).cut(still), None)
        if windows is None:
            return
        front_end, moments = self._front_end, windows.moments
        whole = Moments(moments.count.sum(axis=0, keepdims=True), moments.sums.sum(axis=0, keepdims=True))
        moments = moments[front_end.answerable(moments)]
        if len(moments.count) >= _FEWEST_WINDOWS:
            channels = front_end.channels(moments, self._network)
            self._before.append(front_end.channel_error(channels.given, whole))
            self._after.append(front_end.channel_error(channels.cleaned, whole))

    def score(self) -> ChannelScore | None:
        if not self._before:
            return None
        return ChannelScore(
            unit=self._front_end.channel_unit,
            windows=sum(map(len, self._before)),
            input_error=np.sqrt(np.concatenate(self._before).mean()),
            head_error=np.sqrt(np.concatenate(self._after).mean()),
        )
