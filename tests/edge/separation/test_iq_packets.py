from contextlib import closing

import numpy as np
import pytest
import zmq

from edge.separation.iq_packets import IqCapture, open_iq_source
from firmware_bridge.iq.sigmf_files import write_sigmf
from firmware_bridge.packets import Layout
from firmware_bridge.sources import is_iq
from tests.commands import eventually
from tests.edge.separation.air import GUARDED, error_db, gaussian, multipath, transmit


@pytest.fixture
def truth(rng):
    return 0.01 * multipath(rng, [0.4, 1.3, 3.0], GUARDED, levels_db=[-4, 0])


@pytest.fixture
def recording(rng, truth, tmp_path):
    """Two blocks, then noise, then one more."""
    segments = [
        (0.0, transmit(rng, truth, 25, GUARDED, symbols=500, start=99, offset_bins=0.2).samples),
        (0.5, gaussian(rng, 40_000)),
        (2.0, transmit(rng, truth[::-1], 25, GUARDED, start=5).samples),
    ]
    write_sigmf(tmp_path / "point.sigmf-meta", segments, 20e6, 2.4e9)
    return tmp_path / "point.sigmf-meta"


def test_iq_is_known_by_its_name():
    assert all(
        map(is_iq, ["a.sigmf-meta", "a.sigmf", "b/a.CF32", "a.ci16", "iq+zmq://host:1", "IQ+UDP://:2"])
    )
    assert not any(map(is_iq, ["a.dat", "a.npz", "nexmon://0.0.0.0:5500", "esp32:///dev/a.cf32"]))


def test_each_reliable_block_is_a_packet_per_transmitter_with_the_strongest_first(recording, truth):
    capture = IqCapture(recording, GUARDED)
    packets = [packets for (packets,) in capture]
    assert [each.time_s[0] for each in packets] == pytest.approx([0, 0.002, 2])
    assert capture.skipped == {"unreliable: no steady signal": 1}
    for each in packets:
        assert each.layout == Layout(1, 1, tuple(GUARDED.subcarriers), 156_250)
        assert (each.sender.tolist(), each.carrier_hz, np.isnan(each.rssi_dbm[0])) == (
            ["iq1", "iq2"],
            2.4e9,
            True,
        )
        assert error_db(each.csi[:, 0, 0], truth[::-1], GUARDED, any_order=False) < -48


def test_a_replay_returns_after_an_unreliable_block_and_plays_on(recording):
    with closing(open_iq_source(str(recording), GUARDED, speed=0)) as source:
        assert [(len(source.read(1)), source.finished) for _ in range(5)] == [
            *((count, False) for count in (1, 1, 0, 1)),
            (0, True),
        ]


def test_a_looped_replay_runs_on_in_time(recording):
    with closing(open_iq_source(str(recording), GUARDED, speed=0, loop=True)) as source:
        times_s = [packets.time_s[0] for _ in range(8) for packets in source.read(1)]
    assert len(times_s) == 6
    assert (np.diff(times_s) > 0).all()


def test_a_stream_gives_the_channels(rng, truth):
    samples, received = transmit(rng, truth, 25, GUARDED, start=30, offset_bins=-0.1).samples, []
    with zmq.Context() as context, context.socket(zmq.XPUB) as sink:
        url = f"iq+zmq://127.0.0.1:{sink.bind_to_random_port('tcp://127.0.0.1')}"
        with closing(open_iq_source(url, GUARDED)) as source:
            assert sink.poll(5000)
            for piece in np.array_split(samples, 9):
                sink.send(piece.tobytes())
            eventually(lambda: received, step=lambda: received.extend(source.read(0.05)))
    assert error_db(received[0].csi[:, 0, 0], truth, GUARDED) < -48
