import numpy as np

from edge.tracking.rhythm import Rhythm


def after(times_s):
    """How often the target was lost, and how long a silence may be by the end."""
    rhythm = Rhythm(10, 0.2)
    return sum(map(rhythm.note, times_s)), rhythm.lost_after_s


def test_a_sleeping_tag_outlasts_one_missed_report():
    assert after([0, 0.2, 30, 30.2, 60, 60.2, 120, 120.2, 150])[0] == 1


def test_a_long_sleep_is_believed_once_it_has_been_seen_twice():
    assert after([0, 300]) == (1, 10)
    assert after([0, 300, 600, 900]) == (2, 750)


def test_an_outage_of_a_steady_target_is_no_sleep():
    assert after([*np.arange(0, 100, 0.2), *np.arange(140, 150, 0.2)]) == (1, 10)


def test_a_tag_that_has_stopped_sleeping_is_lost_promptly_again():
    assert after([0, 30, *np.arange(60, 1000, 1.0)])[1] == 10


def test_only_a_long_silence_counts_as_a_loss():
    assert (after([0, 9])[0], after([0, 11])[0]) == (0, 1)
