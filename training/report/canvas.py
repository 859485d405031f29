"""Drawings that fit any width, while their text, lines and dots keep their size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from edge.arrays import Floats
from training.report.markup import Markup, tag

_UNITS = 2000  # along each side, in paths


@dataclass(frozen=True)
class Canvas:
    """Shows x from `left` to `right`, and y from `bottom` up to `top`."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def size(self) -> Floats:
        return np.array([self.right - self.left, self.top - self.bottom])

    def shares(self, xy: Floats | Sequence[float]) -> Floats:
        """Positions [..., 2] as shares of the canvas, from its top left corner."""
        return (np.asarray(xy, float) - (self.left, self.top)) / self.size * (1, -1)

    def at(self, xy: Floats | Sequence[float], x: str = "x", y: str = "y") -> dict[str, str]:
        """The attributes, named `x` and `y`, that put an element there."""
        across, down = self.shares(xy)
        return {x: f"{across:.2%}", y: f"{down:.2%}"}

    def lines(self, lines: Iterable[Floats], *, closed: bool = False, **attributes: object) -> Markup:
        """Polylines, each [corner, 2]."""
        steps = [f"M{' '.join(self._units(line))}{'z' * closed}" for line in lines]
        return self._path("".join(steps), attributes)

    def dots(self, xy: Floats, **attributes: object) -> Markup:
        """Dots at xy [dot, 2], as wide as their stroke."""
        return self._path("".join(f"M{place}h.01" for place in self._units(xy)), attributes)

    def squares(self, xy: Floats, side: float, **attributes: object) -> Markup:
        """Squares centred on xy [square, 2]."""
        across, down = np.ceil(side / self.size * _UNITS).astype(int) + 1  # overlapping, to leave no seams
        corners = self._units(xy + np.array([-side, side]) / 2)
        return self._path("".join(f"M{corner}h{across}v{down}h-{across}z" for corner in corners), attributes)

    def axes(self, *, grid: bool, y_format: str = ".10g") -> list[Markup]:
        marks = []
        for x in ticks(self.left, self.right):
            place = self.at((x, self.bottom))
            marks.append(tag("text", format(x, ".10g"), dy=17, class_="tick across", **place))
            if grid:
                marks.append(tag("line", x1=place["x"], x2=place["x"], y1="100%", y2=0, class_="grid"))
        for y in ticks(self.bottom, self.top):
            place = self.at((self.left, y))
            marks.append(tag("text", format(y, y_format), dx=-7, dy=4, class_="tick down", **place))
            if grid:
                marks.append(tag("line", x1=0, x2="100%", y1=place["y"], y2=place["y"], class_="grid"))
        return marks

    def _units(self, xy: Floats) -> list[str]:
        return [f"{x},{y}" for x, y in np.rint(self.shares(xy) * _UNITS).astype(int).tolist()]

    @staticmethod
    def _path(steps: str, attributes: dict[str, object]) -> Markup:
        path = tag("path", d=steps, **attributes)
        return tag("svg", path, viewBox=f"0 0 {_UNITS} {_UNITS}", preserveAspectRatio="none")


def ticks(low: float, high: float) -> list[float]:
    most = 3 if max(abs(low), abs(high)) >= 1e4 else 6  # map coordinates make long labels
    values = np.round(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high), 9) + 0.0
    return [value for value in values.tolist() if low <= value <= high]
