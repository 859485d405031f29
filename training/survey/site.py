"""`site.json`: a survey folder's floor plans and zones, and how a model file stores the plans."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from edge.model.manifest import Zone
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import reading
from training.survey.user_files import parse_json

SITE_FILE = "site.json"
MAX_IMAGE_BYTES = 16 * 2**20
MAX_BYTES_OF_ALL_IMAGES = 128 * 2**20  # half of what a model file may hold
_MEDIA_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def _has_area(extent: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if not (extent[0] < extent[2] and extent[1] < extent[3]):
        raise ValueError("must be least x, least y, greatest x, greatest y")
    return extent


Extent = Annotated[tuple[float, float, float, float], AfterValidator(_has_area)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Placement(_Record):
    image: str  # relative to site.json
    extent: Extent


class SiteFile(_Record):
    format: Literal[1] = 1
    plans: dict[int, Placement] = {}  # by floor
    zones: str | None = None  # relative to site.json

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


@dataclass(frozen=True)
class FloorPlan:
    """extent: the image's left, bottom, right and top edges in metres. So x runs right, and y up."""

    image: bytes
    media_type: str
    extent: Extent

    @classmethod
    def of(cls, image: bytes, extent: Extent, where: object) -> "FloorPlan":
        if len(image) > MAX_IMAGE_BYTES:
            raise WavefixError(f"{where}: over {MAX_IMAGE_BYTES // 2**20} MiB. Save the plan smaller.")
        for start, media_type in _MEDIA_TYPES.items():
            if image.startswith(start):
                return cls(image, media_type, extent)
        raise WavefixError(f"{where}: not a PNG or JPEG image. Save the plan as one of those.")

    @property
    def suffix(self) -> str:
        return "." + self.media_type.removeprefix("image/")


@dataclass(frozen=True)
class SurveySite:
    folder: Path
    described: SiteFile

    @property
    def zones_file(self) -> Path | None:
        return self.folder / self.described.zones if self.described.zones else None

    def plan(self, floor: int) -> FloorPlan:
        placement = self.described.plans[floor]
        path = self.folder / placement.image
        with reading(f"{path}, named in {SITE_FILE}"), path.open("rb") as file:
            return FloorPlan.of(file.read(MAX_IMAGE_BYTES + 1), placement.extent, path)

    def attachments(self) -> dict[str, bytes]:
        """What a model file carries of the plans. Its zones are in its manifest."""
        images: dict[str, bytes] = {}
        placements = {}
        for floor in sorted(self.described.plans):
            plan = self.plan(floor)
            images[name := f"plans/{floor}{plan.suffix}"] = plan.image
            placements[floor] = Placement(image=name, extent=plan.extent)
            if sum(map(len, images.values())) > MAX_BYTES_OF_ALL_IMAGES:
                raise WavefixError(
                    f"{self.folder / SITE_FILE}: its plans take over {MAX_BYTES_OF_ALL_IMAGES // 2**20} MiB "
                    "together. Save them smaller."
                )
        return images and {SITE_FILE: SiteFile(plans=placements).to_bytes(), **images}


def read_site(folder: Path) -> SurveySite:
    """A folder without a site.json has no plans and no zones."""
    path = folder / SITE_FILE
    with reading(path):
        return SurveySite(folder, _parse(path.read_bytes(), path) if path.exists() else SiteFile())


def plans_from_attachments(attachments: Mapping[str, bytes]) -> dict[int, FloorPlan]:
    """A model's plans, by floor."""
    if SITE_FILE not in attachments:
        return {}
    return {
        floor: FloorPlan.of(attachments.get(placed.image, b""), placed.extent, f"the model's {placed.image}")
        for floor, placed in _parse(attachments[SITE_FILE], f"the model's {SITE_FILE}").plans.items()
    }


def geojson_of(zones: Iterable[Zone]) -> bytes:
    """One feature on each line, for whoever edits it."""
    features = [
        {
            "type": "Feature",
            "properties": zone.model_dump(include={"name", "floor"}, exclude_none=True),
            "geometry": {
                "type": "Polygon",
                "coordinates": [ring if ring[0] == ring[-1] else [*ring, ring[0]] for ring in rings],
            },
        }
        for zone in zones
        for rings in zone.polygons
    ]
    lines = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    return f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n'.encode()


def _parse(content: bytes, where: object) -> SiteFile:
    remedy = "Correct it, or delete the file and load the plan again with `wavefix survey`."
    return parse_json(SiteFile, content, where, remedy)
