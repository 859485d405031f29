"""Changing a survey folder's floor plans and zones."""

import hashlib
from collections.abc import Callable

from edge.model.manifest import Point, Zone
from firmware_bridge.errors import WavefixError
from training.recorder.folder import SurveyFolder
from training.recorder.journal import change_together, keep_original, write_into
from training.recorder.route import FLOORS
from training.survey.site import SITE_FILE, FloorPlan, Placement, SiteFile, SurveySite, geojson_of, read_site
from training.survey.zones import MAX_CORNERS, read_zones

Affine = tuple[float, float, float, float, float, float]  # x' = a x + c y + e; y' = b x + d y + f
ZoneKey = tuple[str, int | None]  # name and floor
USUAL_ZONES_FILE = "zones.geojson"


class SiteEditor:
    def __init__(self, folder: SurveyFolder) -> None:
        self._folder = folder

    def site(self) -> SurveySite:
        return read_site(self._folder.path)

    def _zones_name(self) -> str:
        return self.site().described.zones or USUAL_ZONES_FILE

    def zones(self) -> list[Zone]:
        path = self._folder.path / self._zones_name()
        return read_zones(path, FLOORS) if path.exists() or self.site().zones_file else []

    def set_plan(self, floor: int, plan: FloorPlan, move: Affine | None = None) -> None:
        """move: takes the floor's recordings and zones along, if they were placed on a plan that was wrong."""
        folder = self._folder
        with folder.lock:
            name = f"plans/floor{floor}-{hashlib.sha256(plan.image).hexdigest()[:8]}{plan.suffix}"
            write_into(folder.path, name, plan.image)
            plans = self.site().described.plans | {floor: Placement(image=name, extent=plan.extent)}
            zones, texts = self.zones(), {}
            if move:
                texts = folder.texts_after_moving(floor, _mover(move))
                zones = [
                    _moved(zone, _mover(move)) if self._is_only_on(floor, zone) else zone for zone in zones
                ]
            self._save(plans, zones, texts)

    def _is_only_on(self, floor: int, zone: Zone) -> bool:
        floors = {floor, *self.site().described.plans, *(entry.floor for entry in self._folder.entries())}
        return zone.floor == floor or (zone.floor is None and len(floors) == 1)

    def change_zone(self, old: ZoneKey | None, new: Zone | None) -> None:
        """Add, replace or remove a zone. Outlines that get the same name on a floor become one zone."""
        with self._folder.lock:
            zones = self.zones()
            if old and old not in [(zone.name, zone.floor) for zone in zones]:
                raise WavefixError(f"The zone {old[0]!r} has been changed elsewhere. Look at it again.")
            zones = [zone for zone in zones if (zone.name, zone.floor) != old] + ([new] if new else [])
            if (
                sum(len(ring) + 1 for zone in zones for rings in zone.polygons for ring in rings)
                > MAX_CORNERS
            ):
                raise WavefixError(f"The zones would have over {MAX_CORNERS} corners.")
            self._save(self.site().described.plans, zones, {})

    def _save(self, plans: dict[int, Placement], zones: list[Zone], texts: dict[str, str]) -> None:
        folder, name, before = self._folder, self._zones_name(), self.zones()
        if zones != before:
            keep_original(folder.path / name, geojson_of(before))
        if zones and zones != before:
            texts[name] = geojson_of(zones).decode()
        texts[SITE_FILE] = SiteFile(plans=plans, zones=name if zones else None).to_bytes().decode()
        change_together(folder.path, texts)
        if before and not zones:
            (folder.path / name).unlink()
        folder.revision += 1


def _mover(affine: Affine) -> Callable[[Point], Point]:
    a, b, c, d, e, f = affine
    return lambda xy: (round(a * xy[0] + c * xy[1] + e, 3), round(b * xy[0] + d * xy[1] + f, 3))


def _moved(zone: Zone, move: Callable[[Point], Point]) -> Zone:
    polygons = [[list(map(move, ring)) for ring in rings] for rings in zone.polygons]
    return zone.model_copy(update={"polygons": polygons})
