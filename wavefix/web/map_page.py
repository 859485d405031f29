"""The map page's API: the site, its floor plans, and the changes to targets and nodes."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from edge.daemon.file_watch import FileWatch
from edge.loading import load_model
from edge.model.file import read_attachments
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from edge.wording import some
from firmware_bridge.errors import WavefixError
from training.survey.site import FloorPlan, plans_from_attachments
from wavefix.web.live_state import TOPICS, LiveState
from wavefix.web.server import json_response, plan_response, query_integer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _MapSite:
    described: dict[str, Any]  # a page that sees a new `revision` in it starts afresh
    plans: dict[int, FloorPlan]


def _read_site(model_file: Path) -> _MapSite:
    model, plans = load_model(model_file), plans_from_attachments(read_attachments(model_file))
    manifest, revision = model.manifest, secrets.token_hex(4)
    zone_of_cell = model.zones.names_at(model.cells, model.cell_floor)
    cells = zip(
        model.cells.astype(float).round(4).tolist(), model.cell_floor.tolist(), zone_of_cell, strict=True
    )
    described = {
        "revision": revision,
        "name": manifest.site,
        "model": model.id,
        "floors": model.floors,
        "plans": {floor: {"image": revision, "extent": plan.extent} for floor, plan in plans.items()},
        "zones": [zone.model_dump(exclude={"points"}) for zone in manifest.zones if zone.name],
        "cell_m": manifest.cell_m,
        "cells": [{"place": place, "floor": floor, "zone": zone} for place, floor, zone in cells],
    }
    return _MapSite(described, plans)


class MapPage:
    def __init__(self, model_file: Path, settings: BrokerSettings) -> None:
        self._model_file, self._broker = model_file, settings.broker
        self._watch = FileWatch(model_file)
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
        return plan_response(self._site.plans.get(query_integer(request, "floor")))

    async def _live(self, request: web.Request) -> web.Response:
        await self._follow_the_model_file()
        changes = self._state.since(query_integer(request, "since", default=0))
        refused = some(self._connection.refusals.listed())
        complaint = self._connection.complaint or (refused and f"does not let this user read {refused}")
        alarm = complaint and f"The broker at {self._broker} {complaint}."
        return json_response({"revision": self._site.described["revision"], "alarm": alarm, **vars(changes)})

    async def _follow_the_model_file(self) -> None:
        """Read a replaced file again, even if only its floor plans are new."""
        if self._watch.has_changed():
            self._watch.take()
            try:
                self._site = await asyncio.to_thread(_read_site, self._model_file)
            except WavefixError as error:
                log.warning("%s The map keeps the model that it has.", error)
