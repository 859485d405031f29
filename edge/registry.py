"""The front ends and networks that a model file can name. This is the only way in to the paper's experiments."""

from collections.abc import Callable, Collection
from pkgutil import resolve_name
from typing import NamedTuple

from edge.inference.antenna_search import AntennaSearch, no_search
from edge.inference.front_end import ChannelHead, FrontEnd, Network, Predict
from edge.inference.interpreter import Int8Network
from edge.model.file import Model
from edge.model.grid import Grid


class FrontEndParts(NamedTuple):
    """Classes by name, so that a board imports only those that its model needs."""

    front_end: str
    channel_head: str
    antenna_search: str | None = None


_CSI_HEAD = "edge.inference.channel_head:CsiChannelHead"
FRONT_ENDS = {
    "csi": FrontEndParts(
        "edge.inference.csi:CsiFrontEnd", _CSI_HEAD, "edge.inference.antenna_search:ReceiverSearch"
    ),
    "tags": FrontEndParts(
        "edge.inference.tags:TagsFrontEnd", _CSI_HEAD, "edge.inference.antenna_search:CovarianceFallback"
    ),
    "levels": FrontEndParts(
        "edge.inference.levels:LevelsFrontEnd", "edge.inference.levels:LevelsChannelHead"
    ),
    "blind": FrontEndParts("edge.paper.blind:BlindFrontEnd", "edge.paper.blind:BlindChannelHead"),
    "pair": FrontEndParts("edge.paper.pair:PairFrontEnd", "edge.paper.pair:PairChannelHead"),
}
_FLOAT_NETWORKS = ("lstm", "lstm-position", "lstm-channel")  # every other network is int8


def front_end_type(name: str) -> type[FrontEnd]:
    return resolve_name(FRONT_ENDS[name].front_end)


def open_front_end(model: Model) -> FrontEnd:
    return front_end_type(model.manifest.frontend)(model.manifest.links, model.tables)


def channel_head_for(front_end: FrontEnd) -> ChannelHead:
    return resolve_name(FRONT_ENDS[front_end.name].channel_head)(front_end)


def antenna_search_for(front_end: FrontEnd, predict: Predict, grid: Grid) -> AntennaSearch:
    search = FRONT_ENDS[front_end.name].antenna_search
    return resolve_name(search)(front_end, predict, grid) if search else no_search


def network_type(name: str) -> Callable[..., Network]:
    return resolve_name("edge.paper.float_network:FloatNetwork") if name in _FLOAT_NETWORKS else Int8Network


def open_network(model: Model, ignored: Collection[str] = ()) -> Network:
    """ignored: tensors that the caller has no use for."""
    return network_type(model.manifest.network)(model.tflite, ignored)
