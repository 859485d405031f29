"""What the map asks for: the site once, and then whatever has changed."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from edge.loading import load_model
from edge.model.file import read_attachments
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from edge.wording import some
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import file_stamp
from training.survey.site import FloorPlan, plans_from_attachments
from wavefix.web.live_state import TOPICS, LiveState
from wavefix.web.server import json_response

log = logging.getLogger(__name__)


class _Since(BaseModel):
    since: int = 0


class _OnFloor(BaseModel):
    floor: int


@dataclass(frozen=True)
class _Site:
    revision: str  # a page that sees a new one starts afresh
    described: dict[str, Any]
    plans: dict[int, FloorPlan]


def _read_site(model_file: Path) -> _Site:
    model, plans = load_model(model_file), plans_from_attachments(read_attachments(model_file))
    manifest, revision = model.manifest, secrets.token_hex(4)
    zone_of_cell = model.zones.names_at(model.cells, model.cell_floor)
    cells = zip(
        model.cells.astype(float).round(4).tolist(), model.cell_floor.tolist(), zone_of_cell, strict=True
    )
    described = {
        "name": manifest.site,
        "model": model.id,
        "floors": model.floors,
        "plans": {floor: {"image": revision, "extent": plan.extent} for floor, plan in plans.items()},
        "zones": [zone.model_dump(exclude={"points"}) for zone in manifest.zones if zone.name],
        "cell_m": manifest.cell_m,
        "cells": [{"place": place, "floor": floor, "zone": zone} for place, floor, zone in cells],
    }
    return _Site(revision, described | {"revision": revision}, plans)


class MapPage:
    def __init__(self, model_file: Path, settings: BrokerSettings) -> None:
        self._model_file, self._broker = model_file, settings.broker
        self._stamp = file_stamp(self._model_file)
        self._site = _read_site(model_file)
        self._state = LiveState()
        self._connection = Connection(settings)
        self._connection.listen([f"{settings.base_topic}/{topic}" for topic in TOPICS], self._state.note)
        self._connection.start()

    def close(self) -> None:
        self._connection.close()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/site", self._describe),
            web.get("/api/live", self._live),
            web.get("/plan", self._plan),
        ]

    async def _describe(self, _request: web.Request) -> web.Response:
        return json_response(self._site.described)

    async def _plan(self, request: web.Request) -> web.Response:
        if not (plan := self._site.plans.get(_OnFloor.model_validate(dict(request.query)).floor)):
            raise web.HTTPNotFound
        return web.Response(body=plan.image, content_type=plan.media_type)

    async def _live(self, request: web.Request) -> web.Response:
        await self._follow_the_model_file()
        changes = self._state.since(_Since.model_validate(dict(request.query)).since)
        refused = some(self._connection.refusals.listed())
        complaint = self._connection.complaint or (refused and f"does not let this user read {refused}")
        alarm = complaint and f"The broker at {self._broker} {complaint}."
        return json_response({"revision": self._site.revision, "alarm": alarm, **dict(changes)})

    async def _follow_the_model_file(self) -> None:
        if (stamp := file_stamp(self._model_file)) and stamp != self._stamp:
            self._stamp = stamp
            try:
                self._site = await asyncio.to_thread(_read_site, self._model_file)
            except WavefixError as error:
                log.warning("%s The map keeps the model that it has.", error)
