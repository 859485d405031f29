import numpy as np
import pytest

from edge.tracking.imm_filter import ImmFilter

NOISE_M = 0.4


def follow(truth, step_s=0.2):
    """Errors of the fixes and of the track, as complex numbers."""
    noise = NOISE_M * np.random.default_rng(0).normal(size=(len(truth), 2)).view(complex)[:, 0]
    tracker = ImmFilter()
    track = [tracker.update(fix, NOISE_M, step_s * index) for index, fix in enumerate(truth + noise)]
    return noise, np.array(track) - truth


def test_a_still_target_stays_still():
    raw, tracked = follow(np.full(600, 3 + 4j))
    assert np.abs(tracked[50:]).mean() < 0.35 * np.abs(raw).mean()
    assert np.abs(np.diff(tracked[50:])).mean() < 0.12 * np.abs(np.diff(raw)).mean()


@pytest.mark.parametrize("step_s", [0.05, 0.2, 1.0])
def test_a_walker_is_not_lagged_at_any_rate(step_s):
    raw, tracked = follow(1.2 * step_s * np.arange(600) + 0j, step_s)
    assert abs(tracked[20:].real.mean()) < 0.1
    assert np.abs(tracked).mean() < np.abs(raw).mean()


def test_setting_off_after_a_long_stay_is_followed_within_two_seconds():
    _, tracked = follow(np.concatenate([np.zeros(500), 0.2 * np.arange(50)]) + 0j)
    assert np.abs(tracked[510:]).mean() < 0.45


def test_one_wild_fix_hardly_moves_the_track_but_a_real_jump_does():
    tracker = ImmFilter()
    for index in range(50):
        tracker.update(0j, NOISE_M, 0.2 * index)
    assert abs(tracker.update(10 + 0j, NOISE_M, 10)) < 0.5
    assert abs([tracker.update(10 + 0j, NOISE_M, 10.2 + 0.2 * index) for index in range(15)][-1] - 10) < 1


def test_after_a_gap_it_starts_afresh():
    tracker = ImmFilter()
    for index in range(50):
        tracker.update(0.2 * index + 0j, NOISE_M, 0.2 * index)
    assert tracker.update(2 + 9j, NOISE_M, 60) == 2 + 9j
