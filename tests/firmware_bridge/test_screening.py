"""What the screen leaves out, and above all what it must not."""

import csv
import tracemalloc
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.packets import Layout, Packets
from firmware_bridge.screening import (
    EMPTY,
    FAULT_MEANINGS,
    FROZEN,
    LONGEST_CYCLE,
    MAX_SENDERS_REMEMBERED,
    NOISE,
    STUCK_CLOCK,
    PacketScreen,
)
from firmware_bridge.sources import open_source
from tests.faults import frozen, noise, with_stuck_clock
from tests.firmware_bridge.samples import by_layout, count
from tests.signals import save

ESP32 = Layout(1, 1, tuple(range(-26, 26)))
INTEL_20, INTEL_40 = Layout(1, 1, tuple(range(-29, 30, 2))), Layout(3, 1, tuple(range(-58, 59, 4)))


def heard(packets=400, layout=ESP32, *, senders="a", snr_db=25, delay_spread_ns=50, rate_hz=10):
    """Rayleigh fading over 60 paths whose power falls exponentially with delay."""
    delays_ns = np.arange(60) * delay_spread_ns / 10
    gains = noise((packets, layout.rx, layout.tx, 60), seed=1) * np.exp(-delays_ns / delay_spread_ns / 2)
    csi = gains @ np.exp(-2e-9j * np.pi * np.outer(delays_ns, layout.subcarriers) * layout.spacing_hz)
    csi *= 10 ** (snr_db / 20) / np.sqrt(np.mean(np.abs(csi) ** 2, axis=(1, 2, 3), keepdims=True))
    csi = (csi + noise(csi.shape, seed=2)).astype(np.complex64)
    return Packets(
        layout,
        csi if layout.has_phase else np.abs(csi),
        np.arange(packets) / rate_hz,
        np.resize(list(senders), packets),
        np.resize(np.float32([-50, -51, -49]), packets),
    )


def screened(packets, batch_packets=97):
    """The times of the packets that pass as in a file, and the counts of the rest."""
    skipped = Counter()
    batches = ([packets[start : start + batch_packets]] for start in range(0, len(packets), batch_packets))
    groups = by_layout(PacketScreen(skipped).passing_in_file(batches))
    return groups[packets.layout].time_s if groups else np.empty(0), skipped


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e-30, 1e30])
@pytest.mark.filterwarnings("error")
def test_empty_packets_are_left_out(value):
    packets = heard()
    packets.csi[::4] = value
    time_s, skipped = screened(packets)
    assert (time_s.tolist(), skipped) == (np.delete(packets.time_s, np.s_[::4]).tolist(), {EMPTY: 100})


@pytest.mark.parametrize("layout", [ESP32, INTEL_20, INTEL_40])
def test_a_sender_is_left_out_for_as_long_as_it_is_noise(layout):
    packets = heard(2000, layout, senders="ab")
    packets.csi[400:1600:2] = noise((600, *layout.shape))
    time_s, skipped = screened(packets)
    assert 597 <= skipped[NOISE] == skipped.total()
    assert np.isin(np.delete(packets.time_s, np.s_[400:1600:2]), time_s).all()


@pytest.mark.parametrize(
    "packets",
    [
        heard(layout=ESP32, snr_db=3),
        heard(layout=INTEL_20, snr_db=10, delay_spread_ns=250),
        heard(layout=INTEL_40, snr_db=3, delay_spread_ns=100),
        heard(layout=INTEL_40, snr_db=10, delay_spread_ns=200),
        heard(layout=Layout(1, 1, tuple(range(0, 512, 16))), delay_spread_ns=150),
        heard(layout=Layout(1, 1, (-21, -7, 7, 21)), delay_spread_ns=150),
        heard(layout=replace(ESP32, has_phase=False), snr_db=0),
        replace(heard(layout=Layout(1, 1, (0,), has_phase=False)), csi=np.ones((400, 1, 1, 1), np.float32)),
    ],
    ids=["faint", "hall", "faint wide", "wide hall", "far apart", "pilots", "amplitudes", "one level"],
)
def test_poor_but_real_channels_pass_whole(packets):
    assert screened(packets)[1] == {}


def test_one_spike_does_not_make_a_packet_noise():
    packets = heard()
    packets.csi[..., 9] *= 1000
    assert screened(packets)[1] == {}


@pytest.mark.parametrize("batch_packets", [1, 97, 1000])
@pytest.mark.parametrize("layout", [ESP32, replace(ESP32, has_phase=False)])
def test_a_frozen_sender_is_silent_within_half_a_second_and_back_at_once(layout, batch_packets):
    sound = heard(800, layout, senders="abcd", rate_hz=40)
    packets = frozen(sound, ["b"], after_s=5)
    packets.csi[600:] = sound.csi[600:]
    time_s, skipped = screened(packets, batch_packets)
    lost = sound[~np.isin(sound.time_s, time_s)]
    assert (set(lost.sender), skipped) == ({"b"}, {FROZEN: 97})
    assert (lost.time_s[0], lost.time_s[-1]) == (5.325, 14.925)


@pytest.mark.parametrize("cycle", [2, 5, 16, LONGEST_CYCLE])
def test_a_cycle_of_old_packets_is_frozen_too(cycle):
    time_s, skipped = screened(frozen(heard(), after_s=5, cycle=cycle))
    assert time_s[-1] < 5 + 3 * cycle / 10
    assert set(skipped) == {FROZEN}


def test_a_slow_sender_is_frozen_at_its_third_packet():
    assert screened(frozen(heard(9, rate_hz=1 / 30)))[0].tolist() == [0, 30]


def test_aggregated_frames_and_values_that_come_twice_are_not_frozen():
    packets = heard(40)
    assert screened(packets[np.arange(40).repeat(64)])[1] == {}
    assert screened(replace(packets, csi=packets.csi[np.arange(20).repeat(2)]))[1] == {}


@pytest.mark.parametrize("batch_packets", [1, 97, 10_000])
@pytest.mark.parametrize("packets", [500, 6000])
def test_a_files_packets_are_left_out_from_where_its_clock_sticks(packets, batch_packets):
    stuck = with_stuck_clock(heard(packets, senders="ab"), after_s=9.95)
    time_s, skipped = screened(stuck, batch_packets if packets == 500 else max(batch_packets, 97))
    assert (time_s.tolist(), skipped) == (stuck.time_s[:100].tolist(), {STUCK_CLOCK: packets - 100})


def test_a_files_clock_may_come_back():
    packets = heard()
    packets.time_s[100:300] = packets.time_s[100]
    time_s, skipped = screened(packets)
    assert (len(time_s), time_s[-1], skipped) == (200, packets.time_s[-1], {STUCK_CLOCK: 200})


def test_whole_seconds_and_many_senders_at_once_are_no_stuck_clock():
    fast = heard(3500, rate_hz=1000)
    assert screened(replace(fast, time_s=np.floor(fast.time_s)))[1] == {}
    assert screened(with_stuck_clock(heard(500, senders=[f"ap{each}" for each in range(500)])))[1] == {}


def test_memory_does_not_grow_with_the_number_of_senders():
    packets, screen, sizes = heard(2000), PacketScreen(Counter()), []
    packets.csi[::2] = 0
    tracemalloc.start()
    for lap in range(6):
        screen.passing([replace(packets, sender=np.array([f"{lap}-{each}" for each in range(2000)]))])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(screen.left_out) == MAX_SENDERS_REMEMBERED
    assert sizes[-1] < 1.2 * sizes[2]


def test_a_capture_counts_every_record_and_names_the_sender_once(tmp_path, caplog):
    capture = Capture(save(tmp_path / "cold.npz", frozen(heard(senders=["hall", "lab"]), ["lab"])))
    for _ in range(2):
        assert (count(by_layout(capture)), capture.records, capture.skipped) == (202, 400, {FROZEN: 198})
    (message,) = caplog.messages
    assert "cold.npz: Left out 198 packets from lab (frozen CSI)" in message


@pytest.mark.parametrize("loop", [True, False])
def test_a_replay_is_silent_for_as_long_as_its_capture_is_frozen(tmp_path, clock, caplog, loop):
    played = 0
    with closing(open_source(str(save(tmp_path / "cold.npz", frozen(heard()))), loop=loop)) as source:
        while clock.now_s < 39:
            played += sum(map(len, source.read(0.5)))
            assert not source.finished
    assert (played, caplog.messages) == (3, [])


def left_out(path):
    capture = Capture(path)
    assert count(by_layout(capture))
    return {reason: capture.skipped[reason] for reason in FAULT_MEANINGS if capture.skipped[reason]}


def test_no_real_capture_loses_a_packet(shared):
    paths = [path for path in (shared / "captures").glob("*/*") if path.parent.name != "hard"]
    assert len(paths) >= 37
    assert {path.name: lost for path in paths if (lost := left_out(path))} == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["crisloc-lab", "crisloc-building", "csu-nexmon", "esp32-grid", "hummingboard"]
)
def test_no_real_survey_loses_a_packet(shared, name):
    folder = shared / "surveys" / name
    rows = csv.DictReader((folder / "survey.csv").read_text().splitlines())
    paths = [folder / row["file"] for row in rows if row["split"] == "train"]
    assert paths
    assert {path.name: lost for path in paths if (lost := left_out(path))} == {}


def test_a_frozen_sender_that_comes_once_in_each_large_batch_is_noticed():
    packets = frozen(heard(1000, senders="s" + "f" * 199), ["s"])
    assert screened(packets, batch_packets=200)[1] == {FROZEN: 3}
