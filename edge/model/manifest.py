"""`manifest.json`: what a model expects, and how well it did."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from edge.features.links import Link
from edge.separation.waveform import Waveform

NEWEST_FORMAT = 4
# A Gaussian belief holds 90% within this many times its mean distance.
GAUSSIAN_RADIUS_PER_SPREAD = 1.71

Point = tuple[float, float]  # x, y in metres


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)


class Zone(_Stored):
    """A named place: its outline where one was drawn, otherwise the surveyed points that carry its name."""

    name: str | None  # None for the surveyed points that are in no zone
    polygons: list[list[list[Point]]] = []  # [polygon, ring, corner]; rings after the first are holes
    points: list[Point] = []
    floor: int | None = None  # None for every floor


class Errors(_Stored):
    fixes: int
    mean_m: float
    median_m: float
    p90_m: float


class Calibration(_Stored):
    """Measured on points or days that the network had not seen."""

    radius_per_spread: float = Field(gt=0)
    # The share of the squared error that neighbouring places have in common, and that no track can average out.
    # The default is for models from before it was measured.
    shared_error: float = Field(default=0.3, ge=0, le=1)
    # The median chance of being off the map. A greater one widens the radius; older models never do that.
    usual_off_map_chance: float = Field(default=1.0, ge=0, le=1)
    # Above either of these, a fix is unfamiliar.
    most_novelty: float = Field(validation_alias="unfamiliar_misfit", serialization_alias="unfamiliar_misfit")
    most_off_map: float = Field(
        validation_alias="unfamiliar_elsewhere", serialization_alias="unfamiliar_elsewhere"
    )


class Measurements(_Stored):
    held_out: Errors  # cross-validated on the training rows
    held_out_by: str
    centre: Errors  # of always answering the survey's centre, on the same windows
    floor_right: float | None = None  # share of the held-out windows, where there are several floors
    int8_shift_m: float  # mean distance between the int8 and the Keras answers
    neighbours: Errors | None = None  # of the best nearest neighbours, on the same windows
    # Where routes were repeated: the model's errors on passes that were held out, and nearest neighbours'.
    held_out_passes: Errors | None = None
    neighbours_on_passes: Errors | None = None


class Manifest(_Stored):
    # 3 only for `pair` and 4 only for `levels`, so that boards which read 2 take every other model.
    format_version: Literal[2, 3, 4]
    site: str
    frontend: str  # as `edge.registry` names it; for `tags`, each link's "sender" is a board that hears them
    of_boards: bool = False  # the same holds for this `levels` model. It is stored only where it is true
    network: str = "dense"
    waveform: Waveform | None  # of the IQ samples that it takes; None if it takes a card's CSI
    links: list[Link] = Field(min_length=1)
    hold_s: list[float]  # per link: how long its last packets stand in for new ones
    lost_after_s: float
    cell_m: float
    centre: Point  # of the surveyed points
    zones: list[Zone]
    calibration: Calibration
    measured: Measurements

    @property
    def is_for_tags(self) -> bool:
        """Whether its links are fixed boards that hear a tag, and not senders that a receiver hears."""
        return self.frontend == "tags" or self.of_boards

    @property
    def has_levels_alone(self) -> bool:
        return self.frontend == "levels"
