"""The values that pass between moments and a belief, and what every front end offers.

A front end turns a window's moments into the network's inputs, and reads its outputs. It never runs the network.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge.arrays import Flags, Floats, constant
from edge.features.links import Link
from edge.features.moments import Moments
from edge.features.preprocessor import PacketMoments
from edge.model.file import Tables
from firmware_bridge.packets import Layout

Tensors = dict[str, Floats]  # by name, each [window, n]
Network = Callable[[Tensors], Tensors]  # Keras while training, TFLite on a board
LinkAmplitudes = tuple[str, list[int], Floats]  # sender, subcarriers, and dB [rx, tx, subcarrier]

DENOISER_TENSORS = ("channel", "noise")  # an input and an output that a position does not need
INPUT_LIMIT = 4.0  # inputs are clipped to this many standard deviations, which fixes the size of an int8 step
_LOWEST, _HIGHEST = constant(-INPUT_LIMIT), constant(INPUT_LIMIT)


def clipped(standardised: Floats) -> Floats:
    return np.minimum(np.maximum(standardised, _LOWEST), _HIGHEST)


class Features(NamedTuple):
    moments: Moments  # [window, link], from which they were made
    values: NDArray[Any]  # [window, ...], in the front end's own terms
    inputs: Tensors
    has_covariance: bool = True  # false where the antennas' covariance was withheld from the network


class Prediction(NamedTuple):
    logits: Floats  # [window, cell + 1]; the last is for being off the map
    expected: Floats  # [window, n]: the inputs that the survey would expect at that place
    novelty: Floats  # [window]: how far the inputs are from those; larger is less like the survey


Predict = Callable[[Features], Prediction]  # runs the network, and reads its outputs


class FrontEnd(Protocol):
    name: ClassVar[str]
    links: tuple[Link, ...]
    tables: Tables

    def __init__(self, links: Sequence[Link], tables: Tables) -> None: ...

    @staticmethod
    def moments_for(layout: Layout) -> PacketMoments: ...

    def moments_in_use(self, layout: Layout) -> PacketMoments:
        """As `moments_for`, but it may leave out those that no position needs."""

    def answerable(self, moments: Moments) -> Flags:
        """[window]: whether enough links were heard to give any position."""

    def features(self, moments: Moments) -> Features: ...

    def prediction(self, features: Features, outputs: Tensors) -> Prediction: ...


class ChannelPair(NamedTuple):
    """The channel before and after the channel head, each [window, ...] in the head's own terms."""

    given: NDArray[Any]
    cleaned: NDArray[Any]


class ChannelHead(Protocol):
    """Reads a clean channel from the network's outputs."""

    unit: ClassVar[str]  # of `error`, for people

    def channels(self, features: Features, outputs: Tensors) -> ChannelPair: ...

    def amplitudes(self, channel: NDArray[Any], heard: Flags) -> list[LinkAmplitudes]:
        """One window's channel, for each link that was heard [link]."""

    def error(self, channels: NDArray[Any], truth: Moments) -> Floats:
        """[window]: the mean squared error of `channels` against the channel of `truth` [1, link]."""
