"""Whether the channel head gives a better channel than it was given."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from edge.model.file import Model
from edge.preprocess.moments import Moments
from edge.preprocess.windows import IndependentWindower
from training.survey.survey import Recording

WINDOW_PACKETS = 2
_FEWEST_WINDOWS = 4  # or the capture's mean would be no cleaner than a window


class ChannelScore(BaseModel):
    unit: str
    windows: int
    input_error: float
    head_error: float


def score_channel(model: Model, still: Iterable[Recording]) -> ChannelScore | None:
    """Short windows, before and after the head, against the mean channel of their capture's first stretch."""
    front_end, preprocessor = model.front_end(), model.preprocessor()
    before, after = [], []
    for recording in still:
        windows = next(
            IndependentWindower(preprocessor, WINDOW_PACKETS).cut(recording.open(model.manifest.waveform)),
            None,
        )
        if windows is None:
            continue
        moments = windows.moments
        whole = Moments(moments.count.sum(axis=0, keepdims=True), moments.sums.sum(axis=0, keepdims=True))
        moments = moments[front_end.answerable(moments)]
        if len(moments.count) >= _FEWEST_WINDOWS:
            channels = front_end.channels(moments, model.network)
            before.append(front_end.channel_error(channels.given, whole))
            after.append(front_end.channel_error(channels.cleaned, whole))
    if not before:
        return None
    return ChannelScore(
        unit=front_end.channel_unit,
        windows=sum(map(len, before)),
        input_error=np.sqrt(np.concatenate(before).mean()),
        head_error=np.sqrt(np.concatenate(after).mean()),
    )
