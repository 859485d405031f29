import numpy as np
import pytest

from firmware_bridge.devices.atheros import AtherosDecoder
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import assert_holds, decode, only
from tests.firmware_bridge.writers import HT20, HT40, SENDER, channel

CSI = channel(0, 2, 2, 56)


@pytest.mark.parametrize(("rx", "tx"), [(1, 1), (1, 2), (3, 2), (3, 3)])
@pytest.mark.parametrize("bins", [HT20, HT40])
def test_every_shape(rx, tx, bins):
    csi = channel(0, rx, tx, len(bins), limit=511)
    assert_holds(only(decode(AtherosDecoder(), write.atheros(csi))), csi, bins)


@pytest.mark.parametrize(("marker", "order"), [(b"", "<"), (b"", ">"), (b"\0", "<"), (b"\xff", ">")])
def test_either_byte_order_with_or_without_its_marker(marker, order):
    data = marker + write.atheros(CSI, 2_500_000, order=order, rssi=40)
    decoder = AtherosDecoder()
    packets = only(decode(decoder, data))
    assert decoder.recognises(data)
    assert not decoder.skipped
    assert_holds(packets, CSI, HT20)
    assert (packets.time_s[0], packets.sender[0], packets.rssi_dbm[0]) == (2.5, SENDER, -55)
    assert packets.carrier_hz == 2437e6


def test_an_absent_level_is_nan():
    assert np.isnan(only(decode(AtherosDecoder(), write.atheros(CSI, rssi=128))).rssi_dbm).all()


def test_records_without_usable_csi_are_counted():
    data = write.atheros(CSI, empty=True) + write.atheros(CSI, claimed_tx=3) + write.atheros(CSI)
    decoder = AtherosDecoder()
    assert len(only(decode(decoder, data))) == decoder.records == 1
    assert decoder.skipped == {"no CSI in the record": 1, "antenna counts do not match the CSI": 1}


def test_a_record_from_the_node_comes_out_without_waiting_for_the_next():
    (packets,) = AtherosDecoder(length_last=True).feed(write.atheros(CSI, length_last=True))
    assert_holds(packets, CSI, HT20)
