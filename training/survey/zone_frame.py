"""Whether zones are drawn in the survey's unit and frame.

Zones may fairly cover a small part of the survey, or reach far beyond it. So they are doubted only where they
fit it badly and a usual mistake would explain that, or where the two have little to do with each other.
"""

from collections.abc import Sequence

import numpy as np

from edge.arrays import Floats, Indices
from edge.model.manifest import Zone
from edge.model.zones import BuildingZones
from firmware_bridge.errors import WavefixError

_METRES_PER_UNIT = {"centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254, "feet": 0.3048}
_MOST_PLACES = 2000
_MARGIN_M = 0.5  # a survey stays about this far from the walls
_NEAR_M = 1.5  # a small zone between surveyed points is not empty
# Shares of overlap between the rectangle round the zones and that round the survey.
_POOR_OVERLAP, _FAIR_OVERLAP, _GOOD_OVERLAP = 0.55, 0.5, 0.75
_VAST_M, _VAST_IN_SURVEYS = 50.0, 10.0


class ZonesMismatchError(WavefixError):
    """Zones that do not fit the survey. The command adds the name of their file to the message."""


def zones_mismatch(zones: Sequence[Zone], xy: Floats, floor: Indices) -> str | None:
    """What is wrong, with the remedy; None if nothing is. xy [place, 2] and floor [place] are surveyed."""
    drawn = [zone for zone in zones if zone.polygons]
    if not drawn:
        return None
    boxes = np.array([_box(np.vstack([rings[0] for rings in zone.polygons])) for zone in drawn])
    whole, surveyed = _box(boxes.reshape(-1, 2)), _box(xy)
    step = -(-len(xy) // _MOST_PLACES)
    names = BuildingZones(drawn, np.unique(floor).tolist()).names_at(xy[::step], floor[::step])
    inside = sum(name is not None for name in names) / len(names)
    reached = np.mean(
        [((xy > low - _NEAR_M) & (xy < high + _NEAR_M)).all(axis=1).any() for low, high in boxes]
    )
    sizes_m = [
        np.ptp(box, axis=0).max() for box, zone in zip(boxes, drawn, strict=True) if zone.name in names
    ]
    vast_m = max(_VAST_M, _VAST_IN_SURVEYS * np.ptp(surveyed, axis=0).max())
    cause = _usual_mistake(whole, surveyed + np.array([[-_MARGIN_M], [_MARGIN_M]]), inside, reached)
    if not cause and not inside:
        cause = "no surveyed point lies in any zone"
    elif not cause and inside < 0.5 and reached < 0.5:
        cause = "most surveyed points lie in no zone, and most zones hold no surveyed point"
    elif not cause and reached < 1 and min(sizes_m) > vast_m:
        cause = "the whole survey lies in a corner of a zone, as if the zones were in pixels or another unit"
    return cause and (
        f"{cause}. The zones span {_spans(whole)}, and the survey {_spans(surveyed)}. Draw them in metres, in "
        "the survey's frame. If they are, remove those that were not surveyed."
    )


def _usual_mistake(whole: Floats, surveyed: Floats, inside: float, reached: float) -> str | None:
    """inside: the share of surveyed places in a zone. reached: the share of zones near a surveyed place."""
    if _overlap(whole, surveyed) > _POOR_OVERLAP:
        return None
    for unit, metres in _METRES_PER_UNIT.items():
        # Zones that merely reach beyond the survey look like feet, so those need more evidence.
        is_doubtful = unit == "feet"
        fits = _overlap(metres * whole, surveyed) > (_GOOD_OVERLAP if is_doubtful else _FAIR_OVERLAP)
        if fits and (reached <= 0.5 or not is_doubtful):
            return f"the zones seem to be in {unit}"
    if inside < _GOOD_OVERLAP:
        if _overlap(whole[:, ::-1], surveyed) > _GOOD_OVERLAP:
            return "the zones seem to have x and y exchanged"
        if _overlap(whole - whole.mean(axis=0), surveyed - surveyed.mean(axis=0)) > _GOOD_OVERLAP:
            return "the zones seem to have another origin" + (
                "" if inside else ": no surveyed point lies in any zone"
            )
    return None


def _box(xy: Floats) -> Floats:
    """[least or greatest, x or y]"""
    return np.array([xy.min(axis=0), xy.max(axis=0)])


def _overlap(first: Floats, second: Floats) -> float:
    """Two boxes' common area, as a share of the area that either covers."""
    common = np.prod(np.maximum(np.minimum(first[1], second[1]) - np.maximum(first[0], second[0]), 0))
    return float(common / (np.prod(first[1] - first[0]) + np.prod(second[1] - second[0]) - common))


def _spans(box: Floats) -> str:
    return " and ".join(
        f"{axis} {low:.1f} to {high:.1f}" for axis, (low, high) in zip("xy", box.T, strict=True)
    )
