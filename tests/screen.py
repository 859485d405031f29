"""Reading a page's floor from its pixels, as an eye does, and touching it."""

import io

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from tests.commands import eventually

WALL, LIVE, STALE = "#39434f", "#1769e0", "#8d98a7"
_OUTER_WALL_M = 0.24  # of the simulator's drawing


def pixels_of(page, colour, within=0.02):
    """[pixel, 2]: across and down, on the page, of the floor's pixels that have this colour."""
    box = page.locator("#floor").bounding_box()
    box |= {"y": box["y"] + 44, "height": box["height"] - 44}  # under the legend
    shown = imread(io.BytesIO(page.screenshot(clip=box, scale="css")))[..., :3]
    found = np.argwhere(np.abs(shown - to_rgb(colour)).max(axis=2) < within)[:, ::-1]
    return found + np.array([box["x"], box["y"]]) + 0.5


class Floor:
    """Where the simulator's drawing of a floor is on the page, by its outer walls."""

    def __init__(self, page, size_m=(10, 5)):
        self._page = page
        eventually(lambda: len(pixels_of(page, WALL, 0.12)) > 2000, 60)
        walls = pixels_of(page, WALL, 0.12)
        lines = [np.unique(axis, return_counts=True) for axis in walls.T]
        (left, right), (top, bottom) = (
            at[count > count.max() / 2][[0, -1]] + [-0.5, 0.5] for at, count in lines
        )
        self._scale = np.array([right - left, top - bottom]) / np.add(size_m, 2 * _OUTER_WALL_M)
        self._origin = np.array([left, bottom]) + _OUTER_WALL_M * self._scale

    def on_page(self, *xy):
        return (self._origin + self._scale * xy).tolist()

    def tap(self, *xy):
        has_touch = self._page.evaluate("navigator.maxTouchPoints")
        (self._page.touchscreen.tap if has_touch else self._page.mouse.click)(*self.on_page(*xy))

    def dot(self, colour=LIVE):
        """In metres; NaN if there is none."""
        pixels = pixels_of(self._page, colour)
        return (
            (np.median(pixels, axis=0) - self._origin) / self._scale
            if len(pixels) > 15
            else np.full(2, np.nan)
        )

    def has(self, colour, near, within_m):
        apart_m = np.linalg.norm((pixels_of(self._page, colour) - self.on_page(*near)) / self._scale, axis=1)
        return np.count_nonzero(apart_m < within_m) > 15
