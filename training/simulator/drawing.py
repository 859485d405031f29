"""A simulated floor's plan, as an architect would hand it over."""

import io
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Rectangle

from edge.arrays import Floats
from training.simulator.site import SimulatedSite
from training.survey.site import FloorPlan

_LONGER_SIDE_INCHES, _PIXELS_PER_INCH = 10, 200
_MARGIN_SHARE = 0.07
_WALL_M, _DOOR_M = 0.12, 1.0
_WALL, _DETAIL = "#39434f", "#97a1ad"


def draw_plan(site: SimulatedSite) -> FloorPlan:
    width_m, depth_m = site.size_m.tolist()
    margin_m = _MARGIN_SHARE * max(width_m, depth_m)
    extent = (-margin_m, -margin_m, width_m + margin_m, depth_m + margin_m)
    whole_m = site.size_m + 2 * margin_m
    figure = Figure(tuple(whole_m / whole_m.max() * _LONGER_SIDE_INCHES), _PIXELS_PER_INCH)
    axes = figure.add_axes((0, 0, 1, 1), xlim=extent[::2], ylim=extent[1::2])
    axes.set_axis_off()
    outer = (-2 * _WALL_M, -2 * _WALL_M), width_m + 4 * _WALL_M, depth_m + 4 * _WALL_M
    axes.add_patch(Rectangle(*outer, color=_WALL, linewidth=0))
    axes.add_patch(Rectangle((0, 0), width_m, depth_m, color="white", linewidth=0))
    for room, axis in product(np.ndindex(*site.rooms), range(2)):
        if room[axis]:
            _draw_partition(axes, room * site.room_m, 1 - axis, site.room_m[1 - axis])
    axes.scatter(
        site.senders_xy[:, 0], site.senders_xy[:, 1], s=45, marker="^", facecolors="white", edgecolors=_DETAIL
    )
    for end_m, shift_m, turn in [
        ((width_m, 0), (0, -margin_m / 1.7), 0),
        ((0, depth_m), (-margin_m / 1.7, 0), 90),
    ]:
        line = {"arrowstyle": "|-|,widthA=0.4,widthB=0.4", "color": _DETAIL, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", shift_m, tuple(np.add(end_m, shift_m)), arrowprops=line)
        x, y = np.divide(end_m, 2) + shift_m
        label = {"ha": "center", "va": "center", "rotation": turn, "backgroundcolor": "white"}
        axes.text(x, y, f"{max(end_m):g} m", label, color=_WALL, fontsize=11)
    figure.savefig(image := io.BytesIO(), format="png")
    return FloorPlan(image.getvalue(), "image/png", extent)


def _draw_partition(axes: Axes, start_m: Floats, axis: int, length_m: float) -> None:
    """It runs along `axis`, with a door in its middle."""
    along, across = np.eye(2)[axis], np.eye(2)[1 - axis]
    piece_m = (length_m - _DOOR_M) / 2
    for offset_m in (0, piece_m + _DOOR_M):
        corner = start_m + offset_m * along - _WALL_M / 2 * across
        width_m, depth_m = piece_m * along + _WALL_M * across
        axes.add_patch(Rectangle(tuple(corner), width_m, depth_m, color=_WALL, linewidth=0))
    hinge = start_m + piece_m * along
    axes.plot(*np.transpose([hinge, hinge + _DOOR_M * across]), color=_DETAIL, linewidth=0.8)
    axes.add_patch(Arc(tuple(hinge), 2 * _DOOR_M, 2 * _DOOR_M, theta2=90, color=_DETAIL, linewidth=0.6))
