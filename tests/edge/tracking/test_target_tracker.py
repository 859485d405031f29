from edge.fix import Fix
from edge.model.manifest import Zone
from edge.model.zones import BuildingZones
from edge.tracking.target_tracker import TargetTracker

ZONES = BuildingZones([Zone(name=f"hall {floor}", points=[(0, 0)], floor=floor) for floor in (0, 1)], [0, 1])


def follow(floors, step_s=0.2):
    tracker = TargetTracker(ZONES)
    return [
        tracker.follow(Fix(index * step_s, 0, 0, floor, 1, None, "good", ()), 0)
        for index, floor in enumerate(floors)
    ]


def test_a_stray_fix_on_another_floor_moves_nothing_and_is_not_called_good():
    fixes = follow([0, 0, 1, 0, 1, 1, 0])
    assert {(fix.floor, fix.zone) for fix in fixes} == {(0, "hall 0")}
    assert [fix.quality == "good" for fix in fixes] == [True, True, False, True, False, False, True]


def test_a_target_that_stays_upstairs_changes_floor_and_zone():
    assert [fix.zone for fix in follow([0, 1, 1, 1, 1])] == ["hall 0"] * 4 + ["hall 1"]
    assert [fix.floor for fix in follow([0, 1, 0], step_s=6)] == [0, 1, 0]


def test_time_that_steps_back_starts_a_new_track_and_a_long_window_widens_the_radius():
    tracker = TargetTracker(ZONES)
    assert tracker.follow(Fix(60, 0, 0, 0, 1, None, "good", ()), 0.2).radius_m == 1
    again = tracker.follow(Fix(0, 9, 0, 0, 1, None, "good", ()), 2.5)
    assert (again.x_m, again.radius_m > 3) == (9, True)


def jump(quality_before):
    """Errors and radii of good fixes 8 m from where the target seemed to stand for 20 s."""
    tracker = TargetTracker(ZONES)
    for step in range(100):
        tracker.follow(Fix(step / 5, 0, 0, 0, 1, None, quality_before, ()), 0)
    fixes = [tracker.follow(Fix(step / 5, 8, 0, 0, 1, None, "good", ()), 0) for step in range(100, 120)]
    return [(abs(fix.x_m - 8), fix.radius_m) for fix in fixes]


def test_a_track_of_unfamiliar_fixes_gives_way_to_the_first_sure_one():
    assert jump("unfamiliar")[0] == (0, 1)


def test_a_track_that_lags_a_jump_owns_up_in_its_radius():
    assert all(error_m <= 1 or error_m < radius_m for error_m, radius_m in jump("good"))
    assert jump("good")[-1][1] <= 1
