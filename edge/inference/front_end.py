"""What every front end offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from numpy.typing import NDArray

from edge.arrays import Flags, Floats
from edge.features.links import Link
from edge.features.moments import Moments
from edge.features.preprocessor import PacketMoments
from firmware_bridge.packets import Layout

Tensors = dict[str, Floats]  # by name, each [window, n]
Network = Callable[[Tensors], Tensors]  # Keras while training, int8 TFLite on a board
Tables = Mapping[str, NDArray[Any]]  # a front end's part of the model file
LinkAmplitudes = tuple[str, list[int], Floats]  # sender, subcarriers, and dB [rx, tx, subcarrier]

CHANNEL_HEAD = ("channel", "noise")  # an input and an output that `read` has no use for
INPUT_LIMIT = 4.0  # inputs are clipped to this, which fixes the size of an int8 step


@dataclass(slots=True)
class Reading:
    logits: Floats  # [window, cell + 1]; the last is for being off the surveyed floor
    misfit: list[float]  # [window], from the channel head: larger is less like the survey


@dataclass(frozen=True)
class Channels:
    """What the channel head is given and what it makes of it, in the front end's own terms: [window, n]."""

    given: NDArray[Any]
    cleaned: NDArray[Any]


class FrontEnd(Protocol):
    name: ClassVar[str]
    channel_unit: ClassVar[str]  # of `channel_error`, for people
    links: tuple[Link, ...]
    tables: Tables

    def __init__(self, links: Sequence[Link], tables: Tables) -> None: ...

    @staticmethod
    def moments_for(layout: Layout) -> PacketMoments: ...

    def moments_to_read(self, layout: Layout) -> PacketMoments:
        """As `moments_for`, but it may leave out what `read` does without."""

    def answerable(self, moments: Moments) -> Flags:
        """[window]: whether enough links were heard to give any position."""

    def read(self, moments: Moments, network: Network) -> Reading: ...

    def channels(self, moments: Moments, network: Network) -> Channels: ...

    def amplitudes(self, moments: Moments, network: Network) -> list[LinkAmplitudes]:
        """The cleaned channel of each link heard in the one window of `moments`."""

    def channel_error(self, channels: NDArray[Any], truth: Moments) -> Floats:
        """[window] mean squared error of `channels` [window, n] against the channel of `truth` [1, link]."""
