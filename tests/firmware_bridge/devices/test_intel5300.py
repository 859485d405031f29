import struct

import numpy as np
import pytest

from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.packets import UNNAMED_SENDER
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import assert_holds, decode, only
from tests.firmware_bridge.writers import OTHER_SENDER, SENDER, channel

CSI = channel(0, 3, 1, 30)


@pytest.mark.parametrize("rx", [1, 2, 3])
@pytest.mark.parametrize("tx", [1, 2, 3])
@pytest.mark.parametrize("wide", [False, True])
def test_every_shape(rx, tx, wide):
    csi = channel(0, rx, tx, 30, limit=127)
    bins = range(-58, 59, 4) if wide else [*range(-28, -1, 2), *range(-1, 28, 2), 28]
    assert_holds(only(decode(Intel5300Decoder(), write.intel(csi, wide=wide))), csi, bins)


@pytest.mark.parametrize(("antennas", "physical_rows"), [((1, 2, 0), [2, 0, 1]), ((2, 0), [1, 0])])
def test_antennas_come_in_physical_order(antennas, physical_rows):
    stored = CSI[: len(antennas)]
    packets = only(decode(Intel5300Decoder(), write.intel(stored, antennas=antennas)))
    np.testing.assert_array_equal(packets.csi[0], stored[physical_rows])


def test_level_sums_the_antennas_that_report_one():
    data = write.intel(CSI, rssi=(30, 30, 0), agc=20) + write.intel(CSI, rssi=(0, 0, 0))
    levels = only(decode(Intel5300Decoder(), data)).rssi_dbm
    np.testing.assert_allclose(levels, [33.01 - 44 - 20, np.nan], atol=0.01)


def test_the_latest_frame_names_one_record():
    stale = write.intel_other(0xC1, write.wifi_frame(OTHER_SENDER))
    data = stale + write.intel(CSI, sender=SENDER) + write.intel(CSI)
    assert only(decode(Intel5300Decoder(), data)).sender.tolist() == [SENDER, UNNAMED_SENDER]


def test_a_frame_names_nothing_beyond_damage():
    data = write.intel(CSI) + write.intel_other(0xC1, write.wifi_frame()) + b"\xff" * 9 + write.intel(CSI)
    assert only(decode(Intel5300Decoder(), data)).sender.tolist() == [UNNAMED_SENDER] * 2


def test_unknown_records_and_bytes_after_the_matrix_are_passed_over():
    frame, unknown = write.intel_other(0xC1, write.wifi_frame()), write.intel_other(0x55, bytes(40))
    decoder = Intel5300Decoder()
    packets = only(decode(decoder, frame + unknown + write.intel(CSI, extra=bytes(18)) + write.intel(CSI)))
    assert packets.sender.tolist() == [SENDER, UNNAMED_SENDER]
    np.testing.assert_array_equal(packets.csi, [CSI, CSI])
    assert decoder.skipped == {"unknown kind of record": 1}


@pytest.mark.parametrize("ends", [["lead"], ["extra"], ["lead", "extra"]])
@pytest.mark.parametrize("size", [1, 2, 6, 18, 40])
@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (3, 3)])
def test_a_logger_may_add_bytes_at_either_end_of_the_matrix(ends, size, shape):
    sent = [write.smooth_channel(seed, *shape, range(30)) for seed in range(5)]
    sent.append(channel(0, *shape, 30))
    added = dict.fromkeys(ends, np.random.default_rng(size).bytes(size))
    records = [write.intel(csi, **added) for csi in sent]
    for pieces in (records, [b"".join(records)]):
        np.testing.assert_array_equal(only(decode(Intel5300Decoder(), *pieces)).csi, sent)


def test_a_stamp_before_the_matrix_names_the_sender():
    stamp = struct.pack("<II6sI", 1_624_839_957, 50_268, bytes.fromhex(SENDER.replace(":", "")), 2)
    data = write.intel(write.smooth_channel(0, 3, 1, range(30)), lead=stamp)
    assert only(decode(Intel5300Decoder(), data)).sender.tolist() == [SENDER]
