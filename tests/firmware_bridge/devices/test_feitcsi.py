import numpy as np
import pytest

from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import assert_holds, decode, only
from tests.firmware_bridge.writers import HT20, HT40, LEGACY, SENDER, VHT80, channel, mirrored

VHT160 = [centre + k for centre in (-128, 128) for k in VHT80]
HE160 = [centre + k for centre in (-512, 512) for k in mirrored(3, 500)]


@pytest.mark.parametrize(
    ("frame_format", "bins", "rotation_mhz", "junk"),
    [
        (1, LEGACY, 20, [7, 21]),
        (2, HT20, 20, [7, 21]),
        (2, HT40, 40, [11, 25, 53]),
        (3, VHT80, 80, [11, 39, 75, 103]),
        (3, VHT160, 160, [25, 53, 89, 117, 139, 167, 203, 231, 191, 192, 193]),
        (4, VHT80, 20, [22, 48, 90, 116]),
        (4, mirrored(3, 244), 20, [10, 36, 78, 104, 144, 170, 212, 238]),
    ],
)
def test_every_signal_with_two_streams(frame_format, bins, rotation_mhz, junk):
    csi = channel(0, 2, 2, len(bins), limit=30_000)
    record = write.feitcsi(write.rotated(csi, bins, rotation_mhz), frame_format=frame_format)
    packets = only(decode(FeitCsiDecoder(), record))
    assert_holds(packets, csi, bins, without=[*junk, *np.negative(junk)])
    assert packets.layout.spacing_hz == (78_125 if frame_format == 4 else 312_500)


@pytest.mark.parametrize(("frame_format", "bins", "filler"), [(3, VHT160, 14), (4, HE160, 28)])
def test_unrepaired_160_mhz_records_equal_repaired_ones(frame_format, bins, filler):
    csi = channel(0, 2, 1, len(bins))
    unrepaired = np.insert(csi, [len(bins) // 2] * filler, 999, axis=-1)
    data = b"".join(write.feitcsi(stored, frame_format=frame_format) for stored in (csi, unrepaired))
    packets = only(decode(FeitCsiDecoder(), data))
    np.testing.assert_array_equal(packets.csi[0], packets.csi[1])


def test_time_sender_and_level():
    csi = channel(0, 2, 1, 56)
    data = b"".join(write.feitcsi(csi, 1_500_000, rssi=rssi) for rssi in [(50, 50), (50, 0), (0, 0)])
    packets = only(decode(FeitCsiDecoder(), data))
    assert (packets.time_s[0], packets.sender[0]) == (1.5, SENDER)
    np.testing.assert_allclose(packets.rssi_dbm, [-46.99, -50, np.nan], atol=0.01)


def test_an_unknown_number_of_subcarriers_is_counted():
    decoder = FeitCsiDecoder()
    assert not decode(decoder, write.feitcsi(channel(0, 1, 1, 60)))
    assert (decoder.records, decoder.skipped) == (0, {"unknown number of subcarriers": 1})
