"""`manifest.json`: what a model expects, and how well it did."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from edge.features.links import Link
from edge.separation.waveform import Waveform

NEWEST_FORMAT = 3

FrontEndName = Literal["csi", "tags", "blind", "pair"]
NetworkName = Literal["dense", "lstm", "lstm-position", "lstm-channel"]  # the LSTMs are float
Point = tuple[float, float]  # x, y in metres


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Zone(_Record):
    """A named place: its outline where one was drawn, otherwise the surveyed points that carry its name."""

    name: str | None  # None for the surveyed points that are in no zone
    polygons: list[list[list[Point]]] = []  # [polygon, ring, corner]; rings after the first are holes
    points: list[Point] = []
    floor: int | None = None  # None for every floor


class Errors(_Record):
    fixes: int
    mean_m: float
    median_m: float
    p90_m: float


class Calibration(_Record):
    """Measured on points or days that the network had not seen."""

    radius_per_spread: float = Field(gt=0)
    unfamiliar_misfit: float
    unfamiliar_elsewhere: float  # log odds


class Measurements(_Record):
    held_out: Errors  # cross-validated on the training rows
    held_out_by: str
    centre: Errors  # of always answering the survey's centre, on the same windows
    floor_right: float | None = None  # share of the held-out windows, where there are several floors
    int8_shift_m: float  # mean distance between the int8 and the Keras answers


class Manifest(_Record):
    format_version: Literal[2, 3]  # 3 only for `pair`, so that boards which read 2 take every other model
    site: str
    frontend: FrontEndName  # for `tags`, each link's "sender" is a board that hears them
    network: NetworkName = "dense"
    waveform: Waveform | None  # of the IQ samples that it takes; None if it takes a card's CSI
    links: list[Link] = Field(min_length=1)
    hold_s: list[float]  # per link: how long its last packets stand in for new ones
    lost_after_s: float
    cell_m: float
    centre: Point  # of the surveyed points
    zones: list[Zone]
    calibration: Calibration
    measured: Measurements
