import numpy as np
import pytest
from scipy.linalg import expm

from edge.tracking.motion import MODES, advanced, motion_steps
from tests.edge.tracking.made_up_tracks import RADIUS_M, OpenFloor, circling


def test_a_still_target_stays_still():
    raw, tracked, _ = OpenFloor().follow(np.full(600, 3 + 4j))
    assert np.abs(tracked[50:]).mean() < 0.35 * np.abs(raw).mean()
    assert np.abs(np.diff(tracked[50:])).mean() < 0.12 * np.abs(np.diff(raw)).mean()


@pytest.mark.parametrize(
    ("speed_m_per_s", "step_s", "most_share"),
    [
        (0.1, 0.2, 0.5),
        (0.3, 0.5, 0.65),
        (0.1, 5, 0.9),
        (1.2, 0.05, 0.7),
        (1.2, 0.2, 0.8),
        (1.2, 1, 1),
        (3, 0.2, 1),
        (3, 5, 1.05),
    ],
)
def test_the_track_beats_its_fixes_at_any_speed_and_rate(speed_m_per_s, step_s, most_share):
    raw, tracked, radii_m = OpenFloor().follow(circling(speed_m_per_s, step_s), step_s)
    assert np.abs(tracked).mean() < most_share * np.abs(raw).mean()
    assert np.mean(np.abs(tracked) < radii_m) > 0.8


def test_setting_off_after_a_long_stay_is_followed_within_two_seconds():
    _, tracked, _ = OpenFloor().follow(np.concatenate([np.zeros(500), 0.2 * np.arange(50)]) + 0j)
    assert np.abs(tracked[510:]).mean() < 0.45


def test_map_coordinates_give_the_same_track():
    near, far = (OpenFloor(origin).follow(circling(1))[1] for origin in (0j, 5e5 + 6e6j))
    assert far == pytest.approx(near, abs=1e-4)


def test_a_belief_moves_the_track_less_in_the_direction_in_which_it_is_vague():
    floor = OpenFloor()
    for index in range(3):
        floor.see(0.2 * index, 0j)
    fix = floor.see(0.6, 0.5 + 0.5j, deviations_m=(2, 0.2))
    assert 0 < fix.x_m < 0.7 * fix.y_m


def test_one_wild_fix_hardly_moves_the_track_but_a_real_jump_does():
    floor = OpenFloor()
    for index in range(50):
        floor.see(0.2 * index, 0j)
    assert abs(floor.see(10, 10 + 0j).x_m) < 0.5
    assert abs([floor.see(10.2 + 0.2 * index, 10 + 0j) for index in range(10)][-1].x_m - 10) < 1


def test_after_a_gap_it_starts_afresh():
    floor = OpenFloor()
    for index in range(50):
        floor.see(0.2 * index, 0.2 * index + 0j)
    assert floor.see(60, 9.5 + 0.3j)[1:3] == (9.5, 0.3)


def test_the_radius_shrinks_only_by_what_movement_can_average_out():
    def radius_m(speed_m_per_s, shared_error):
        return OpenFloor(shared_error=shared_error).follow(circling(speed_m_per_s))[2][50:].mean()

    assert radius_m(0.3, shared_error=0) < 0.65 * RADIUS_M
    assert radius_m(0.3, shared_error=1) >= RADIUS_M
    assert radius_m(0, shared_error=0) > 0.85 * RADIUS_M


def test_levels_that_scatter_about_one_place_keep_their_radius_but_a_slow_walk_earns_a_smaller_one():
    def radius_m(speed_m_per_s, levels_alone):
        floor = OpenFloor(shared_error=0.3, levels_alone=levels_alone)
        return floor.follow(circling(speed_m_per_s, 0.5), 0.5)[2][50:].mean()

    assert radius_m(0, levels_alone=True) > 0.85 * RADIUS_M
    assert radius_m(0.3, levels_alone=True) < 0.9 * radius_m(0.3, levels_alone=False)


def test_the_radius_is_whole_again_soon_after_a_walk_ends():
    floor = OpenFloor()
    fixes = [floor.see(0.2 * index, min(0.05 * index, 10) + 0j) for index in range(260)]
    assert fixes[199].radius_m < 0.7 * RADIUS_M < 0.95 * RADIUS_M < fixes[-1].radius_m


@pytest.mark.parametrize("index", range(len(MODES)))
def test_a_step_agrees_with_van_loans_solution(index):
    mode, before = MODES[index], np.array([[0.5, 0.1], [0.1, 0.3]])
    drift = np.array([[0, 1], [0, -1 / mode.steady_s]])
    diffusion = np.diag([0, 2 * mode.speed_m_per_s**2 / mode.steady_s])
    solved = expm(np.block([[-drift, diffusion], [np.zeros((2, 2)), drift.T]]))
    transition = solved[2:, 2:].T
    after = transition @ before @ transition.T + transition @ solved[:2, 2:]
    steps = motion_steps(1.0)
    state = advanced((2, 3, 0.5, 0.1, 0.3), steps[index])
    assert state == pytest.approx([*transition @ [2, 3], *after[np.triu_indices(2)]])
    assert sum(step.arrivals[index] for step in steps) == pytest.approx(1)
