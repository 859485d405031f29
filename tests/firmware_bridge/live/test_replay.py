from contextlib import closing

import numpy as np
import pytest

from firmware_bridge.sources import open_source
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.live.reading import from_file
from tests.firmware_bridge.samples import PACKETS, assert_same, by_layout, count, stream


@pytest.fixture
def path(tmp_path):
    (tmp_path / "capture").write_bytes(stream("intel5300") + b"\x01\x00\xbb")
    return tmp_path / "capture"


@pytest.mark.parametrize(("speed", "duration_s"), [(0, 0), (1, 0.39), (0.01, 39), (3, 0.13)])
def test_every_packet_comes_once_at_the_chosen_pace(path, clock, speed, duration_s):
    batches = []
    with closing(open_source(str(path), speed=speed)) as source:
        while not source.finished:
            called_s = clock.now_s
            batches.append(source.read(0.2))
            assert clock.now_s - called_s <= 0.2001
            if speed:
                assert all(packets.time_s[-1] - 1 <= clock.now_s * speed + 1e-9 for packets in batches[-1])
    assert_same(by_layout(batches), from_file("intel5300"))
    assert clock.now_s == pytest.approx(duration_s, abs=0.011)
    assert source.skipped == {"cut off at the end": 1}


def test_a_loop_repeats_the_packets_with_time_running_on(path):
    with closing(open_source(str(path), speed=0, loop=True)) as source:
        groups = by_layout([source.read(0) for _ in range(3)])
        assert not source.finished
    assert count(groups) == 3 * PACKETS
    assert all((np.diff(packets.time_s) > 0).all() for packets in groups.values())


def test_a_loop_over_no_packets_finishes(path):
    path.write_bytes(write.pcap_header())
    with closing(open_source(str(path), loop=True)) as source:
        assert source.read(0) == []
        assert source.finished
