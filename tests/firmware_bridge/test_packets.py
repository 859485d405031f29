from firmware_bridge.packets import join_batches
from tests.signals import flat_packets


def test_many_groups_of_one_layout_become_one_also_within_a_single_batch():
    (joined,) = join_batches([flat_packets([time_s]) for time_s in range(40)])
    assert joined.time_s.tolist() == list(range(40))
