import numpy as np
from matplotlib.path import Path

from edge.fix import Fix
from edge.model.manifest import Zone
from edge.model.zones import ZoneMap
from edge.tracking.presence import Presence
from edge.tracking.zone_keeper import ZoneKeeper


def box(left, bottom, right, top):
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


ROOMS = ZoneMap(
    [Zone(name="west", polygons=[[box(0, 0, 5, 5)]]), Zone(name="east", polygons=[[box(5, 0, 10, 5)]])]
)


def kept(xs):
    keeper, zones = ZoneKeeper(ROOMS), []
    for index, x in enumerate(xs):
        keeper.update(x, 2.5, 1.0, 0.2 * index)
        zones.append(keeper.zone)
    return zones


def test_a_concave_outline_agrees_with_matplotlib():
    star = [
        (np.cos(turn) * (1 + index % 2), np.sin(turn) * (1 + index % 2))
        for index, turn in enumerate(np.arange(10) * np.pi / 5)
    ]
    points = np.random.default_rng(0).uniform(-2, 2, (2000, 2))
    names = ZoneMap([Zone(name="star", polygons=[[star]])]).names_at(points)
    assert [name == "star" for name in names] == Path(star).contains_points(points).tolist()


def test_holes_are_outside_and_the_smaller_of_two_zones_wins():
    zones = [
        Zone(name="hall", polygons=[[box(0, 0, 9, 9), box(6, 6, 8, 8)]]),
        Zone(name="desk", polygons=[[box(1, 1, 2, 2)]]),
    ]
    assert ZoneMap(zones).names_at(np.array([(1.5, 1.5), (4, 4), (7, 7), (-1, 0)])) == [
        "desk",
        "hall",
        None,
        None,
    ]


def test_without_outlines_the_nearest_surveyed_point_names_the_zone():
    zones = [Zone(name="lab", points=[(0, 0)]), Zone(name=None, points=[(4, 0)])]
    assert ZoneMap(zones).names_at(np.array([(1.9, 0), (2.1, 0)])) == ["lab", None]


def test_a_desk_by_the_wall_does_not_flicker():
    assert set(kept([4.5, *np.random.default_rng(0).normal(4.95, 0.12, 1000)])) == {"west"}


def test_a_walker_changes_zone_once_and_promptly():
    zones = kept(np.arange(3.1, 8, 0.2))
    assert zones == ["west"] * zones.index("east") + ["east"] * zones.count("east")
    assert 3.1 + 0.2 * zones.index("east") < 6


def test_parked_just_inside_the_next_room_it_is_there_in_the_end():
    assert kept([4, *[5.1] * 60])[-1] == "east"


def test_the_first_fix_after_a_sleep_has_the_zone_that_it_lies_in():
    keeper = ZoneKeeper(ROOMS)
    for time_s, x, zone in [
        (0, 1, "west"),
        (0.2, 1, "west"),
        (12, 9, "east"),
        (24, 4.9, "east"),
        (36, 2, "west"),
    ]:
        keeper.update(x, 2.5, 1.0, time_s)
        assert keeper.zone == zone


def test_every_enter_has_its_leave_and_unfamiliar_fixes_move_nothing():
    presence = Presence()

    def see(zone, quality="good", floor=0):
        return presence.see(Fix(0, 0, 0, floor, 1, zone, quality, ()))

    assert see("west") == [("found", None, None), ("enter", "west", 0)]
    assert see("west") == see("east", "unfamiliar") == []
    assert see("east", "degraded") == [("leave", "west", 0), ("enter", "east", 0)]
    assert see("east", floor=1) == [("leave", "east", 0), ("enter", "east", 1)]
    assert presence.lose() == [("leave", "east", 1), ("lost", None, None)]
    assert presence.lose() == []
