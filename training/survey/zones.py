"""A site's zones, from a GeoJSON file or from the survey's own column."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from edge.model.manifest import Point, Zone
from firmware_bridge.errors import WavefixError
from training.survey.survey import Survey, Walk

MAX_CORNERS = 100_000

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


class _Feature(BaseModel):
    properties: _Properties
    geometry: _Polygon | _MultiPolygon = Field(discriminator="type")


class _Collection(BaseModel):
    features: list[_Feature] = Field(min_length=1)


def read_zones(path: Path) -> list[Zone]:
    try:
        collection = _Collection.model_validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise WavefixError(f"{path}: cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise WavefixError(f"{path}: GeoJSON must be saved as UTF-8.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise WavefixError(
            f"{path}: {place}: {first['msg']}. Zones are a GeoJSON FeatureCollection of polygons in metres, "
            "each with a property `name`."
        ) from error
    outlines: dict[str, list[list[list[Point]]]] = {}
    for feature in collection.features:
        shape = feature.geometry
        for rings in [shape.coordinates] if isinstance(shape, _Polygon) else shape.coordinates:
            polygon = [[(corner[0], corner[1]) for corner in ring] for ring in rings]
            outlines.setdefault(feature.properties.name, []).append(polygon)
    if sum(len(ring) for zone in outlines.values() for polygon in zone for ring in polygon) > MAX_CORNERS:
        raise WavefixError(f"{path}: has over {MAX_CORNERS} corners. Simplify the outlines.")
    return [Zone(name=name, polygons=polygons) for name, polygons in outlines.items()]


def zones_from_survey(survey: Survey) -> list[Zone]:
    points: dict[str, dict[Point, None]] = {}
    for recording in survey.train:
        place = recording.place
        if isinstance(place, Walk) and not recording.zone:
            continue  # a walk without a name may cross any zones
        for x, y in place.xy.tolist() if isinstance(place, Walk) else [place]:
            points.setdefault(recording.zone, {})[x, y] = None
    if not any(points):
        return []
    return [Zone(name=name or None, points=list(places)) for name, places in points.items()]
