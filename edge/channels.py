"""The network's other task: from windows of moments to a clean channel."""

from edge.features.moments import Moments
from edge.inference.front_end import ChannelPair, LinkAmplitudes
from edge.model.file import Model
from edge.registry import channel_head_for, open_front_end, open_network


class ChannelEstimator:
    """It has a front end of its own, so that asking for channels never changes a position."""

    def __init__(self, model: Model) -> None:
        self.front_end, self._network = open_front_end(model), open_network(model)
        self.head = channel_head_for(self.front_end)

    def channels(self, moments: Moments) -> ChannelPair:
        features = self.front_end.features(moments)
        return self.head.channels(features, self._network(features.inputs))

    def amplitudes(self, window: Moments) -> list[LinkAmplitudes]:
        """The cleaned amplitude response of each link that was heard in one window [1, link]."""
        return self.head.amplitudes(self.channels(window).cleaned[0], window.heard[0])
