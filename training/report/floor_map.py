"""One floor as the background of a map: its plan, surveyed area and zones."""

from base64 import b64encode

import numpy as np

from edge.arrays import Floats
from edge.model.file import Model
from training.report.canvas import Canvas, ticks
from training.report.markup import Markup, tag
from training.survey.site import FloorPlan

_MARGIN_SHARE = 0.04
_NARROWEST, _WIDEST = 0.7, 3.5  # width over height
_MOST_ZONE_NAMES = 24


class FloorMap:
    def __init__(self, model: Model, floor: int, plan: FloorPlan | None, places: Floats) -> None:
        """places: [place, 2] that must be in view."""
        self.floor, self._plan = floor, plan
        self._cells, self._cell_m = model.cells[model.cell_floor == floor], model.manifest.cell_m
        self._zones = [zone for zone in model.manifest.zones if zone.name and zone.floor in (floor, None)]
        self._rings = [np.array(ring) for zone in self._zones for rings in zone.polygons for ring in rings]
        corners = [np.reshape(plan.extent, (2, 2))] if plan else self._rings
        half_m = self._cell_m / 2
        self.canvas = _canvas_around(
            np.vstack([places, self._cells - half_m, self._cells + half_m, *corners])
        )

    def large(self, label: str, *marks: object) -> Markup:
        canvas = self.canvas
        surveyed = canvas.squares(self._cells, self._cell_m, class_="surveyed")
        background = [self._image() or surveyed, canvas.axes(grid=not self._plan), self._outlines()]
        digits = max(len(format(y, ".10g")) for y in ticks(canvas.bottom, canvas.top) or [0])
        drawing = self._drawing(label, background, self._zone_names(), *marks)
        return tag("div", drawing, class_="map", style=f"{self._shape};--digits:{digits}")

    def small(self, label: str, *marks: object) -> Markup:
        return tag("div", self._drawing(label, *marks, self._outlines()), class_="small", style=self._shape)

    @property
    def _shape(self) -> str:
        return f"--shape:{np.divide(*self.canvas.size):.4f}"

    @staticmethod
    def _drawing(label: str, *marks: object) -> Markup:
        return tag("svg", *marks, role="img", aria_label=label)

    def _outlines(self) -> Markup:
        return self.canvas.lines(self._rings, closed=True, class_="zone")

    def _image(self) -> Markup | None:
        if not self._plan:
            return None
        left, bottom, right, top = self._plan.extent
        width, height = (right - left, top - bottom) / self.canvas.size
        return tag(
            "image",
            href=f"data:{self._plan.media_type};base64,{b64encode(self._plan.image).decode()}",
            width=f"{width:.3%}",
            height=f"{height:.3%}",
            preserveAspectRatio="none",
            **self.canvas.at((left, top)),
        )

    def _zone_names(self) -> list[Markup]:
        names = []
        for zone in self._zones if len(self._zones) <= _MOST_ZONE_NAMES else []:
            corners = np.array(zone.polygons[0][0] if zone.polygons else zone.points)
            # Of the zone's own corners or points, the one furthest to the top left.
            place = self.canvas.at(corners[np.argmin(corners[:, 0] - corners[:, 1])])
            if ((shares := self.canvas.shares(corners.mean(axis=0))) >= 0).all() and (shares <= 1).all():
                name = zone.name or ""
                shown = name if len(name) <= 20 else name[:19] + "\N{HORIZONTAL ELLIPSIS}"
                offset = {"dx": 5, "dy": 14} if zone.polygons else {"dx": 0, "dy": -10}
                names.append(tag("text", shown, class_="zone-name", **offset, **place))
        return names


def _canvas_around(xy: Floats) -> Canvas:
    low, high = xy.min(axis=0), xy.max(axis=0)
    width, height = high - low + 2 * _MARGIN_SHARE * max((high - low).max(), 1)
    half = np.array([max(width, _NARROWEST * height), max(height, width / _WIDEST)]) / 2
    return Canvas(*((low + high) / 2 - half), *((low + high) / 2 + half))
