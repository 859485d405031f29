from tests.edge.tracking.made_up_tracks import RADIUS_M, OpenFloor


def follow(floors, step_s=0.2):
    site = OpenFloor()
    return [site.see(index * step_s, 0j, floor) for index, floor in enumerate(floors)]


def test_a_stray_fix_on_another_floor_moves_nothing_and_is_not_called_good():
    fixes = follow([0, 0, 1, 0, 1, 1, 0])
    assert {(fix.floor, fix.zone) for fix in fixes} == {(0, "hall 0")}
    assert [fix.quality == "good" for fix in fixes] == [True, True, False, True, False, False, True]


def test_a_target_that_stays_upstairs_changes_floor_and_zone():
    assert [fix.zone for fix in follow([0, 1, 1, 1, 1])] == ["hall 0"] * 4 + ["hall 1"]
    assert [fix.floor for fix in follow([0, 1, 0], step_s=6)] == [0, 1, 0]


def test_time_that_steps_back_starts_a_new_track_and_a_long_window_widens_the_radius():
    site = OpenFloor()
    assert site.see(60, 0j, age_s=0.2).radius_m == RADIUS_M
    again = site.see(0, 9, age_s=2.5)
    assert (again.x_m, again.radius_m > 3) == (9, True)


def jump(quality_before):
    """Errors and radii of good fixes 8 m from where the target seemed to stand for 20 s."""
    site = OpenFloor()
    for step in range(100):
        site.see(step / 5, 0j, quality=quality_before)
    fixes = [site.see(step / 5, 8) for step in range(100, 120)]
    return [(abs(fix.x_m - 8), fix.radius_m) for fix in fixes]


def test_a_track_of_unfamiliar_fixes_gives_way_to_the_first_sure_one():
    assert jump("unfamiliar")[0] == (0, RADIUS_M)


def test_a_track_that_lags_a_jump_owns_up_in_its_radius():
    assert all(error_m <= 1 or error_m < radius_m for error_m, radius_m in jump("good"))
    assert jump("good")[-1][1] <= 1
