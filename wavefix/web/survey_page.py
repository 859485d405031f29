"""The survey page's API."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated, Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, Json, StringConstraints

from edge.model.manifest import Zone
from firmware_bridge.errors import WavefixError
from training.recorder.folder import SurveyFolder
from training.recorder.recorder import Recorder
from training.recorder.route import Floor, Metres, Route
from training.recorder.saving import Labels
from training.recorder.site_editor import Affine, SiteEditor, ZoneKey
from training.survey.site import MAX_IMAGE_BYTES, Extent, FloorPlan
from wavefix.web.server import json_response, plan_response, query_integer

_Body = TypeVar("_Body", bound=BaseModel)
_Ring = Annotated[list[tuple[Metres, Metres]], Field(min_length=3)]


class _Request(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Placing(_Request):
    floor: Floor
    extent: Json[Extent]
    move: Json[Affine] | None = None


class _DrawnZone(_Request):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    floor: Floor | None
    polygons: list[Annotated[list[_Ring], Field(min_length=1)]] = Field(min_length=1)


class _ZoneChange(_Request):
    old: ZoneKey | None = None
    new: _DrawnZone | None = None


class _Arrival(_Request):
    leg: int


class _Removal(_Request):
    file: str


class SurveyPage:
    """Without a recorder, the page can still edit plans and zones, and remove recordings."""

    def __init__(self, folder: SurveyFolder, recorder: Recorder | None, labels: Labels, floor: int) -> None:
        self._folder, self._recorder, self._labels, self._floor = folder, recorder, labels, floor
        self._editor = SiteEditor(folder)
        self._run = secrets.token_hex(4)  # lets an open page notice a restart
        self._site()  # a faulty file is refused at the start

    def routes(self) -> list[web.RouteDef]:
        routes = [
            _query("/api/site", self._site),
            _query("/api/live", self._live),
            web.get("/plan", self._plan),
            web.post("/api/plan", self._set_plan),
            _action("/api/zone", _ZoneChange, self._change_zone),
            _action("/api/remove", _Removal, self._remove),
            _action("/api/undo", _Request, lambda _: self._folder.undo()),
        ]
        if recorder := self._recorder:
            routes += [
                _action("/api/record", Route, lambda route: recorder.start(route, self._labels)),
                _action("/api/reach", _Arrival, lambda arrival: recorder.reach_waypoint(arrival.leg)),
                _action("/api/cancel", _Request, lambda _: recorder.cancel()),
            ]
        return routes

    def _revision(self) -> str:
        self._folder.entries()
        return f"{self._run}-{self._folder.revision}"

    def _live(self) -> dict[str, Any]:
        # The status comes first: once it shows a recording as saved, the revision does too.
        return {"status": self._recorder and self._recorder.status(), "revision": self._revision()}

    def _site(self) -> dict[str, Any]:
        folder, labels = self._folder, self._labels
        with folder.lock:
            return {
                "revision": self._revision(),
                "name": folder.path.resolve().name,
                "floor": self._floor,
                "can_record": self._recorder is not None,
                "can_undo": folder.can_undo,
                "interrupted": folder.interrupted,
                "plans": self._editor.site().described.plans,
                "zones": self._editor.zones(),
                "recordings": [
                    {name: entry[name] for name in ("file", "session", "warning")}
                    | {"floor": entry.floor, "places": entry.places, "is_current": labels.describe(entry)}
                    for entry in folder.entries()
                ],
            }

    async def _plan(self, request: web.Request) -> web.Response:
        floor, site = query_integer(request, "floor"), self._editor.site()
        has_plan = floor in site.described.plans
        return plan_response(await asyncio.to_thread(site.plan, floor) if has_plan else None)

    async def _set_plan(self, request: web.Request) -> web.Response:
        placing = _Placing.model_validate(dict(request.query))
        plan = FloorPlan.of(
            await request.clone(client_max_size=MAX_IMAGE_BYTES).read(), placing.extent, "The plan"
        )

        def save() -> None:
            with self._recorder.while_idle() if self._recorder else nullcontext():
                self._editor.set_plan(placing.floor, plan, placing.move)

        return json_response(await asyncio.to_thread(save))

    def _change_zone(self, change: _ZoneChange) -> None:
        self._editor.change_zone(change.old, Zone(**change.new.model_dump()) if change.new else None)

    def _remove(self, removal: _Removal) -> None:
        with self._folder.lock:
            entries = self._folder.entries()
            if not (found := [entry for entry in entries if entry["file"] == removal.file]):
                raise WavefixError("That recording has already been removed.")
            self._folder.remove(
                [entry for entry in entries if entry.replacement_key == found[0].replacement_key]
            )


def _query(path: str, answer: Callable[[], object]) -> web.RouteDef:
    async def handle(_request: web.Request) -> web.Response:
        return json_response(await asyncio.to_thread(answer))

    return web.get(path, handle)


def _action(path: str, body: type[_Body], act: Callable[[_Body], object]) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        return json_response(await asyncio.to_thread(act, body.model_validate_json(await request.read())))

    return web.post(path, handle)
