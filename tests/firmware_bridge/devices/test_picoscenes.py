import numpy as np
import pytest

from firmware_bridge.devices.picoscenes import PicoScenesDecoder
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import assert_holds, decode, only
from tests.firmware_bridge.writers import HT40, LEGACY, SENDER, channel

CSI = channel(0, 2, 1, 52)
PILOTS = [-21, -7, 7, 21]


def ax200_frame(*arguments, **options):
    return write.picoscenes(write.ax200_matrix(CSI), CSI.shape, 0x2100, *arguments, **options)


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_every_version(version):
    frame = ax200_frame(2_000_000, version=version, frame_format=0, width_mhz=80)
    packets = only(decode(PicoScenesDecoder(), frame))
    assert PicoScenesDecoder.recognises(frame)
    assert_holds(packets, CSI, LEGACY, without=PILOTS)
    assert (packets.time_s[0], packets.sender[0], packets.rssi_dbm[0]) == (2, SENDER, -60)
    assert packets.carrier_hz == 5180e6


@pytest.mark.parametrize(
    ("device", "bins", "matrix", "rssi_dbm"),
    [
        (0x5300, range(-58, 59, 4), lambda csi: write.intel_matrix(csi, wide=True), np.nan),
        (0x9300, HT40, write.atheros_matrix, -65),
        (0x1234, HT40, lambda csi: write.radio_matrix(csi, HT40), np.nan),
    ],
)
def test_every_other_device(device, bins, matrix, rssi_dbm):
    csi = channel(0, 3, 2, len(bins))
    frame = write.picoscenes(matrix(csi), csi.shape, device, width_mhz=40, rssi=30)
    packets = only(decode(PicoScenesDecoder(), frame))
    assert_holds(packets, csi, bins)
    np.testing.assert_equal(packets.rssi_dbm[0], rssi_dbm)


def test_the_hosts_time_is_preferred():
    frame = ax200_frame(5, unix_ns=1_700_000_000_250_000_000)
    assert only(decode(PicoScenesDecoder(), frame)).time_s[0] == 1_700_000_000.25


def test_a_frame_without_a_time_takes_its_neighbours():
    data = b"".join(ax200_frame(seconds * 10**6) for seconds in (0, 3, 0, 4))
    assert only(decode(PicoScenesDecoder(), data)).time_s.tolist() == [3, 3, 3, 4]


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (ax200_frame(version=6), "unknown version of a segment"),
        (ax200_frame().replace(b"CSI\0", b"XYZ\0"), "no CSI in the record"),
        (write.picoscenes(bytes(400), CSI.shape, 0x7777), "unknown device"),
        (write.picoscenes(bytes(400), CSI.shape, 0x2000), "antenna counts do not match the CSI"),
        (
            write.picoscenes(write.radio_matrix(CSI * np.nan, LEGACY), CSI.shape, 0x1234),
            "values that are not numbers",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_frame_is_counted_with_its_reason(frame, reason):
    decoder = PicoScenesDecoder()
    assert len(only(decode(decoder, frame + ax200_frame()))) == decoder.records == 1
    assert decoder.skipped == {reason: 1}


def test_a_damaged_frame_does_not_condemn_those_like_it():
    frame = write.picoscenes(write.radio_matrix(CSI, LEGACY), CSI.shape, 0x1234)
    assert len(only(decode(PicoScenesDecoder(), frame.replace(b"BBv2", b"????") + frame * 3))) == 3
