import tracemalloc
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge import npy_stream
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.generic import write_generic, write_generic_layouts, write_generic_parts
from firmware_bridge.packets import Layout, Packets
from tests.firmware_bridge.samples import FORMATS, assert_same, by_layout, count, decode, only, stream

CSI = np.arange(4 * 2 * 3, dtype=float).reshape(4, 2, 1, 3)
ARRAYS = {"csi": CSI, "subcarriers": [-1, 1, 2], "time_s": [0.0, 1, 2, 3], "sender": ["a", "b", "a", "b"]}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generic") / "capture.npz"


def saved(path, save=np.savez, **changes):
    save(path, **{name: value for name, value in (ARRAYS | changes).items() if value is not None})
    return Capture(path)


@pytest.mark.parametrize("name", ["esp32", "nexmon"])
def test_what_is_written_reads_back_here_and_in_numpy(name, path):
    groups = decode(FORMATS[name].decoder(), stream(name))
    with path.open("wb") as file:
        write_generic(file, only(groups))
    again = by_layout(Capture(path))
    assert_same(again, groups)
    assert only(again).carrier_hz == only(groups).carrier_hz
    with np.load(path) as arrays:
        np.testing.assert_array_equal(arrays["csi"], only(groups).csi)
        assert ("rssi_dbm" in arrays) == (name == "esp32")


def test_parts_are_joined_up_to_the_stated_count(path):
    packets = only(by_layout(saved(path)))
    parts = [packets[:1], replace(packets[1:], sender=np.array(["longer", "name", "unused"]))]
    with path.open("wb") as file:
        write_generic_parts(file, packets.layout, 3, parts)
    assert only(by_layout(Capture(path))).sender.tolist() == ["a", "longer", "name"]
    with path.open("wb") as file, pytest.raises(WavefixError, match="became shorter"):
        write_generic_parts(file, packets.layout, 5, parts)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, lambda csi: csi.astype(">i2")])
def test_packets_and_subcarriers_are_put_in_order(save, store, path):
    packets = only(by_layout(saved(path, save, csi=store(CSI), time_s=[3, 0, 2, 1], subcarriers=[2, -1, 1])))
    assert packets.layout == Layout(2, 1, (-1, 1, 2), has_phase=False)
    np.testing.assert_array_equal(packets.csi, CSI[[1, 3, 2, 0]][..., [1, 2, 0]])
    assert packets.sender.tolist() == ["b", "b", "a", "a"]
    assert np.isnan(packets.rssi_dbm).all()


@pytest.mark.parametrize(
    ("stored", "name"),
    [("Hall", "Hall"), (b"Hall", "Hall"), (7, "7"), ("AA:BB:CC:00:11:22", "aa:bb:cc:00:11:22")],
)
def test_one_sender_may_stand_for_all_packets(stored, name, path):
    assert only(by_layout(saved(path, sender=stored))).sender.tolist() == [name] * 4


def test_packets_that_are_not_numbers_are_skipped(path):
    capture = saved(path, csi=np.where(CSI == 7, np.nan, CSI))
    assert only(by_layout(capture)).time_s.tolist() == [0, 2, 3]
    assert (capture.records, capture.skipped) == (3, {"values that are not numbers": 1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time_s": None}, "no array named time_s"),
        ({"csi": CSI[0]}, "csi must be .packet, rx, tx, subcarrier."),
        ({"csi": CSI.astype(str)}, "csi must hold numbers"),
        ({"csi": np.zeros((4, 300, 300, 3))}, "one packet takes over 1 MiB"),
        ({"subcarriers": [1, 1, 2]}, "3 different whole numbers"),
        ({"subcarriers": [0.5, 1, 2]}, "3 different whole numbers"),
        ({"time_s": [0, 1]}, "time_s must hold one value for each of the 4 packets"),
        ({"time_s": [0, 1, np.nan, 3]}, "not times in seconds"),
        ({"sender": np.array(["a", 1, None, "b"], object)}, "sender must hold plain numbers or text"),
        ({"spacing_hz": -1}, "spacing_hz must be one positive number"),
    ],
)
def test_a_mistake_is_named(changes, message, path):
    with pytest.raises(WavefixError, match=message):
        list(saved(path, **changes))


def test_an_array_that_cannot_be_streamed_is_refused_past_the_limit(path, monkeypatch):
    monkeypatch.setattr(npy_stream, "MAX_WHOLE_BYTES", 100)
    with pytest.raises(WavefixError, match="ascontiguousarray"):
        list(saved(path, csi=np.asfortranarray(CSI)))


@pytest.mark.slow
@pytest.mark.parametrize("direction", [1, -1])
def test_a_large_file_is_never_held_whole(direction, path):
    csi, time_s = np.ones((5000, 2, 2, 256), np.complex64), np.arange(5000)[::direction]
    csi *= 1 + time_s[:, None, None, None]  # or it would be frozen
    capture = saved(path, csi=csi, subcarriers=np.arange(256), time_s=time_s, sender="a")
    tracemalloc.start()
    try:
        packets = sum(len(batch[0]) for batch in capture)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert packets == 5000
    assert peak_bytes < csi.nbytes / 4


@given(st.sampled_from([np.savez, np.savez_compressed]), st.integers(0, 10**6), st.integers(0, 8))
def test_damage_gives_an_error_for_the_user_or_packets(path, save, place, damage):
    saved(path, save)
    data = bytearray(path.read_bytes())
    if damage == 8:
        del data[place % len(data) :]
    else:
        data[place % len(data)] ^= 1 << damage
    path.write_bytes(data)
    with suppress(WavefixError):
        assert count(by_layout(Capture(path))) == 4


def test_several_layouts_read_back_in_order_of_time(path):
    rng = np.random.default_rng(0)
    groups = [
        Packets(
            Layout(1, 1, tuple(range(tones))),
            rng.random((packets, 1, 1, tones)).astype(np.complex64),
            np.sort(rng.uniform(start_s, 10, packets)),
            np.full(packets, f"ap{tones}"),
            np.zeros(packets, np.float32),
        )
        for tones, packets, start_s in [(52, 3000, 0), (114, 700, 4), (242, 1, 0)]
    ]
    with path.open("wb") as file:
        write_generic_layouts(file, [[packets] for packets in groups])
    batches = list(capture := Capture(path))
    assert capture.records == 3701
    times_s = [np.concatenate([packets.time_s for packets in batch]) for batch in batches]
    assert len(times_s) > 5
    assert all(before.max() <= after.min() for before, after in pairwise(times_s))
    assert_same(by_layout(batches), by_layout([groups]))
