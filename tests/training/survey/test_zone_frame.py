import numpy as np
import pytest

from edge.model.manifest import Zone
from tests.commands import refusal
from training.survey.site import geojson_of
from training.survey.zone_frame import zones_mismatch

GRID = np.indices((15, 10)).reshape(2, -1).T + 0.5
SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def rooms(move=lambda corners: corners, columns=3, rows=2):
    return [
        Zone(name=f"room {x} {y}", polygons=[[move(5.0 * (SQUARE + np.array([x, y]))).tolist()]])
        for x, y in np.ndindex(columns, rows)
    ]


def mismatch(zones, points=GRID):
    return zones_mismatch(zones, points, np.zeros(len(points), int))


@pytest.mark.parametrize(
    ("move", "cause"),
    [
        (lambda xy: xy * 100, "in centimetres"),
        (lambda xy: xy * 1000, "in millimetres"),
        (lambda xy: xy / 0.3048, "in feet"),
        (lambda xy: xy * 62, "in pixels"),
        (lambda xy: xy[:, ::-1], "x and y exchanged"),
        (lambda xy: xy - (7.5, 5), "another origin"),
        (lambda xy: xy * (1, -1), "another origin"),
        (lambda xy: xy * 1e-5 + (8.5, 47.4), "no surveyed point lies in any zone"),
    ],
)
def test_zones_in_another_unit_or_frame_are_noticed(move, cause):
    assert cause in mismatch(rooms(move))


def test_zones_may_cover_less_or_more_than_the_survey():
    everywhere = Zone(name="site", polygons=[[(2000 * SQUARE - 1000).tolist()]])
    desks = [Zone(name=f"desk {x}", polygons=[[(0.8 * SQUARE + x).tolist()]]) for x in (1, 2.6, 8)]
    for zones in (
        rooms(),
        rooms()[:1],
        desks,
        [everywhere],
        [everywhere, *rooms()],
        rooms(columns=12, rows=2),
    ):
        assert mismatch(zones) is None
    assert mismatch(rooms(), GRID[GRID[:, 0] < 5]) is None
    assert mismatch(rooms(), GRID[GRID[:, 1] == 2.5]) is None


def test_train_refuses_zones_in_centimetres_and_names_their_file(site, tmp_path):
    (zones := tmp_path / "cm.geojson").write_bytes(geojson_of(rooms(lambda xy: xy * 100, columns=2)))
    message = refusal("train", site / "survey.csv", "--zones", zones, "-o", tmp_path / "model")
    assert "cm.geojson: the zones seem to be in centimetres" in message
    assert not (tmp_path / "model").exists()
