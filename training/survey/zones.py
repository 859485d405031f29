"""A site's zones, from a GeoJSON file or from the survey's own column."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError

from edge.arrays import Floats
from edge.model.manifest import Point, Zone
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import read_limited
from training.survey.survey import Survey, Walk
from training.survey.user_files import parse_json

MAX_CORNERS = 100_000

_WHAT_ZONES_ARE = "Zones are a GeoJSON FeatureCollection of polygons in metres, each with a property `name`."
_WALK_STEP_M = 0.5
_WHOLE = TypeAdapter(int)
_Ring = Annotated[list[Annotated[list[FiniteFloat], Field(min_length=2)]], Field(min_length=3)]
_Rings = Annotated[list[_Ring], Field(min_length=1)]


class _Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: _Rings


class _MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[_Rings]


class _Properties(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)
    name: str = Field(min_length=1, validation_alias=AliasChoices("name", "Name", "NAME"))
    floor: object = Field(None, validation_alias=AliasChoices("floor", "Floor", "FLOOR"))


class _Feature(BaseModel):
    properties: _Properties
    geometry: _Polygon | _MultiPolygon = Field(discriminator="type")


class _Collection(BaseModel):
    features: list[_Feature] = Field(min_length=1)


def read_zones(path: Path, floors: Sequence[int] = (0,)) -> list[Zone]:
    """floors: the survey's. Zones of other floors are left out."""
    collection = parse_json(_Collection, read_limited(path, "a site's zones"), path, _WHAT_ZONES_ARE)
    outlines: dict[tuple[str, int | None], list[list[list[Point]]]] = {}
    for feature, floor in zip(collection.features, _floors_of(collection, floors, path), strict=True):
        shape = feature.geometry
        for rings in [shape.coordinates] if isinstance(shape, _Polygon) else shape.coordinates:
            polygon = [[(corner[0], corner[1]) for corner in ring] for ring in rings]
            outlines.setdefault((feature.properties.name, floor), []).append(polygon)
    if sum(len(ring) for zone in outlines.values() for polygon in zone for ring in polygon) > MAX_CORNERS:
        raise WavefixError(f"{path}: has over {MAX_CORNERS} corners. Simplify the outlines.")
    return [
        Zone(name=name, polygons=polygons, floor=floor)
        for (name, floor), polygons in outlines.items()
        if floor is None or floor in floors
    ]


def _floors_of(collection: _Collection, surveyed: Sequence[int], path: Path) -> list[int | None]:
    floors: list[int | None] = []
    for properties in (feature.properties for feature in collection.features):
        try:
            floors.append(
                None if properties.floor in (None, "") else _WHOLE.validate_python(properties.floor)
            )
        except ValidationError as error:
            if len(surveyed) > 1:
                raise WavefixError(
                    f"{path}: the floor of {properties.name} is {properties.floor!r}. Write the survey's number."
                ) from error
            floors.append(None)
    named = {floor for floor in floors if floor is not None}
    if len(surveyed) == 1 and len(named) == 1:  # a survey of one floor need not say which
        return [None] * len(floors)
    if named - set(surveyed) and set(surveyed) - named:
        raise WavefixError(
            f"{path}: has zones on floors {sorted(named)}, but the survey's floors are {list(surveyed)}. "
            "Number them alike, and remove the zones of floors that were not surveyed."
        )
    return floors


def zones_from_survey(survey: Survey) -> list[Zone]:
    points: dict[tuple[str, int], dict[Point, None]] = {}
    for recording in survey.train:
        place = recording.place
        if isinstance(place, Walk) and not recording.zone:
            continue  # a walk without a name may cross any zones
        for x, y in _along(place).tolist() if isinstance(place, Walk) else [place]:
            points.setdefault((recording.zone, recording.floor), {})[x, y] = None
    if not any(name for name, _ in points):
        return []
    return [
        Zone(name=name or None, points=list(places), floor=floor) for (name, floor), places in points.items()
    ]


def _along(walk: Walk) -> Floats:
    """[point, 2] at even steps, so that the middle of a long leg is nearer to it than to a room beside it."""
    walked_m = np.append(0, np.linalg.norm(np.diff(walk.xy, axis=0), axis=1).cumsum())
    steps_m = np.linspace(0, walked_m[-1], min(2 + int(walked_m[-1] / _WALK_STEP_M), MAX_CORNERS))
    return np.column_stack([np.interp(steps_m, walked_m, axis) for axis in walk.xy.T]).round(3)
